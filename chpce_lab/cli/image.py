"""`chpce image`: the gateway that turns images into one flattened file each."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from chpce_lab.cli.common.options import Verbose
from chpce_lab.errors import LabError
from chpce_runners.errors import Unavailable

if TYPE_CHECKING:
    from chpce_runners.images.gateway import Gateway, ImageName

app = typer.Typer(
    help="Pull, import, list and remove images. They are kept in CHPCE_IMAGES.",
    no_args_is_help=True,
)

_Name = Annotated[str | None, typer.Option(help="What studies will call the image.")]
_Arch = Annotated[str | None, typer.Option(help="The architecture, such as ppc64le.")]

log = logging.getLogger(__name__)


@app.command()
def pull(
    reference: Annotated[str, typer.Argument(help="REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST.")],
    name: _Name = None,
    arch: _Arch = None,
    tls_verify: Annotated[bool, typer.Option(help="Require HTTPS with a trusted signer.")] = True,
    verbose: Verbose = 0,
) -> None:
    """Fetch an image from a registry."""
    from rich.console import Console

    from chpce_runners.images.pulling import pull_image

    with _gateway() as gateway, Console(stderr=True).status("Pulling"):
        stored = pull_image(gateway, reference, name, arch, tls_verify)
    _announce(stored)


@app.command("import")
def import_(
    source: Annotated[Path, typer.Argument(help="A folder, tarball, docker or OCI archive.")],
    name: _Name = None,
    arch: _Arch = None,
    tag: Annotated[str | None, typer.Option(help="Which image of an archive to take.")] = None,
    verbose: Verbose = 0,
) -> None:
    """Take in a folder or an archive, by default under its name without the extension."""
    from rich.console import Console

    from chpce_runners.images.importing import import_image

    if name is None:
        name = re.sub(r"\.(tar(\.\w+)?|tgz|txz)$", "", source.name or source.resolve().name)
    with _gateway() as gateway, Console(stderr=True).status("Importing"):
        stored = import_image(gateway, source, name, arch, tag)
    _announce(stored)


@app.command("list")
def list_(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with full digests.")] = False,
    verbose: Verbose = 0,
) -> None:
    """Show the images in the gateway."""
    from rich.filesize import decimal

    from chpce_runners.images.lookup import list_images
    from chpce_runners.system.cache import short_digest

    with _gateway() as gateway:
        images = list_images(gateway)
    if as_json:
        typer.echo(json.dumps([asdict(image) for image in images], indent=2))
    elif not images:
        typer.echo(
            f"{gateway.folder} holds no images. Add one with `chpce image pull` or `import`."
        )
    else:
        typer.echo(f"{'DIGEST':<21}{'ARCH':<9}{'SIZE':>9}  NAMES")
        for image in images:
            names = ", ".join(image.names) or "-"
            typer.echo(
                f"{short_digest(image.digest):<21}{image.arch:<9}{decimal(image.size):>9}  {names}"
            )


@app.command()
def remove(
    references: Annotated[list[str], typer.Argument(help="Names or digests.")],
    arch: Annotated[str | None, typer.Option(help="Remove a name for this one only.")] = None,
    verbose: Verbose = 0,
) -> None:
    """Remove names or images. An image goes with its last name."""
    from chpce_runners.images.lookup import remove_image

    with _gateway() as gateway:
        for reference in references:
            gone = ", ".join(remove_image(gateway, reference, arch))
            typer.echo(f"Removed {gone or f'the name {reference}; its image has others'}")


@contextmanager
def _gateway() -> Iterator["Gateway"]:
    from chpce_runners.images.gateway import Gateway

    try:
        gateway = Gateway.chosen()
        log.info("The gateway is %s.", gateway.folder)
        yield gateway
    except Unavailable as error:
        raise LabError(str(error)) from error


def _announce(stored: "ImageName") -> None:
    typer.echo(f"{stored.name} ({stored.arch}) is {stored.digest}")
