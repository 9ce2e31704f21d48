"""From the `image:` of a study to a root folder on this node."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.images.architectures import machine_name
from chpce_runners.images.errors import as_unavailable
from chpce_runners.images.flat import read_metadata
from chpce_runners.images.gateway import REMEDY, Gateway
from chpce_runners.images.importing import import_if_changed
from chpce_runners.images.lookup import find_digest, wrong_architecture
from chpce_runners.images.staging import stage, stage_root


@dataclass(frozen=True)
class Image:
    """An image that is ready for any runtime on this node.

    Attributes
    ----------
    digest
        ``sha256:`` and the hash of `archive`.
    root
        The unpacked files, with the usual mount points. They are shared, so never write there.
    archive
        The flattened tar file in the gateway, in the form that `docker import` takes.
    variables
        The environment variables that the image sets.
    arch
        Its architecture, as `uname -m` prints it.
    """

    digest: str
    root: Path
    archive: Path
    variables: Mapping[str, str]
    arch: str


_resolved: dict[tuple[str, str, Gateway, Path], Image] = {}


def resolve_image(reference: str, arch: str | None = None) -> Image:
    """Find an image in the gateway, and stage it on this node. Nothing is pulled.

    The result is cached, so a reference gives the same image throughout a process.

    Parameters
    ----------
    reference
        A name, a digest, or the path of a folder or archive, from `/` or `~`, which is imported.
    arch
        The architecture that the image must have. By default, this node's.

    Returns
    -------
    Image
        The staged image.

    Raises
    ------
    Unavailable
        If the image is missing, damaged, or built for another architecture.
    """
    gateway = Gateway.chosen()
    key = (reference, machine_name(arch), gateway, stage_root())
    image = _resolved.get(key)
    if not (image and image.root.is_dir() and image.archive.is_file()):
        with as_unavailable(f"use the image {reference}", REMEDY):
            image = _resolved[key] = _resolve(gateway, reference, arch)
    return image


def _resolve(gateway: Gateway, reference: str, arch: str | None) -> Image:
    wanted = machine_name(arch)
    path = os.path.expanduser(reference)  # noqa: PTH111 (a Path raises for unknown users)
    if path.startswith("/"):
        if gateway.folder.is_dir() and not os.access(gateway.folder, os.W_OK):
            gateway = Gateway.personal()
        digest = import_if_changed(gateway, Path(path), arch)
    else:
        digest = find_digest(gateway, reference, wanted)
    archive = gateway.archive(digest)
    metadata = read_metadata(archive)
    if metadata.arch != wanted:
        raise wrong_architecture(reference, metadata.arch, wanted)
    return Image(digest, stage(archive, digest), archive, metadata.variables, metadata.arch)
