"""Finding, listing and removing the gateway's images by name or digest."""

import re
import shlex
from dataclasses import dataclass
from difflib import get_close_matches

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import machine_name
from chpce_runners.images.errors import BadImage, as_unavailable
from chpce_runners.images.flat import read_metadata
from chpce_runners.images.gateway import REMEDY, Gateway, ImageName, canonical_name
from chpce_runners.images.staging import unstage

_DIGEST_PREFIX = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")


@dataclass(frozen=True)
class ImageInfo:
    """One row of `chpce image list`."""

    digest: str
    names: tuple[str, ...]
    arch: str
    """`damaged` where the file cannot be read."""
    size: int


def find_digest(gateway: Gateway, reference: str, arch: str) -> str:
    """Return the full digest for an image's name or for a prefix of its digest."""
    names = gateway.names(only=canonical_name(reference))
    if not names:
        return _complete_digest(gateway, reference)
    for name in names:
        if name.arch == arch:
            return name.digest
    raise wrong_architecture(reference, " and ".join(name.arch for name in names), arch)


def wrong_architecture(reference: str, found: str, wanted: str) -> Unavailable:
    """Return the error for an image that was built for another architecture."""
    return Unavailable(
        f"the image {reference} is for {found}, not {wanted}",
        f"Pull or import it with `--arch {wanted}`, or run it on a machine that it was built for.",
    )


def list_images(gateway: Gateway) -> list[ImageInfo]:
    """Return every image, the named ones first."""
    with as_unavailable(f"read the gateway {gateway.folder}", REMEDY):
        names, listed = gateway.names(), []
        for digest in gateway.digests():
            archive = gateway.archive(digest)
            try:
                size = archive.stat().st_size
                arch = read_metadata(archive).arch
            except (FileNotFoundError, PermissionError):
                continue
            except BadImage:
                arch = "damaged"
            own = tuple(name.name for name in names if name.digest == digest)
            listed.append(ImageInfo(digest, own, arch, size))
    return sorted(listed, key=lambda image: (not image.names, image.names, image.arch))


def remove_image(gateway: Gateway, reference: str, arch: str | None = None) -> list[str]:
    """Remove a name, or a digest with all its names. Return the digests of the removed images.

    Removing an image's last name also removes the image, and its staged copy on this node.
    """
    with as_unavailable(f"remove {reference}", "Ask the owner of the gateway to remove it."):
        if names := gateway.names(only=canonical_name(reference)):
            removed = _remove_names(gateway, reference, names, arch)
        else:
            removed = [_complete_digest(gateway, reference)]
        for digest in removed:
            gateway.remove_image(digest)
            unstage(digest)
    return removed


def _remove_names(
    gateway: Gateway, reference: str, names: list[ImageName], arch: str | None
) -> list[str]:
    chosen = [name for name in names if not arch or name.arch == machine_name(arch)]
    if not chosen:
        raise Unavailable(f"there is no {reference} for {arch}", "See `chpce image list`.")
    for name in chosen:
        gateway.remove_name(name)
    return sorted({name.digest for name in chosen} - {name.digest for name in gateway.names()})


def _complete_digest(gateway: Gateway, reference: str) -> str:
    missing = f"there is no image {reference!r} in {gateway.folder}"
    if prefix := _DIGEST_PREFIX.fullmatch(reference):
        found = [digest for digest in gateway.digests() if digest.startswith(f"sha256:{prefix[1]}")]
        if len(found) == 1:
            return found[0]
    if prefix or reference.startswith("sha256:"):
        raise Unavailable(missing, "Give 12 digits or more of a digest in `chpce image list`.")
    raise Unavailable(missing, _nearest(gateway, reference) + _how_to_fetch(reference))


def _nearest(gateway: Gateway, reference: str) -> str:
    # Also match names without their registry and tag, which users often omit.
    spellings: dict[str, str] = {}
    for name in gateway.names():
        short = name.name.rpartition("/")[2]
        spellings |= dict.fromkeys([short.partition(":")[0], short, name.name], name.name)
    nearest = get_close_matches(canonical_name(reference), spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]!r}? " if nearest else ""


def _how_to_fetch(reference: str) -> str:
    if reference.startswith((".", "~")) or re.search(r"\.(tar(\.\w+)?|tgz)$", reference):
        return f"Give its absolute path, or run `chpce image import {shlex.quote(reference)}`."
    return f"Fetch it with `chpce image pull {shlex.quote(reference)}`."
