"""From the `image:` of a study to a root folder on this node."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.images.architectures import machine_name
from chpce_runners.images.errors import explained
from chpce_runners.images.flat import read_description
from chpce_runners.images.gateway import REMEDY, Gateway
from chpce_runners.images.importing import import_if_changed
from chpce_runners.images.lookup import find_digest, wrong_architecture
from chpce_runners.images.staging import stage, stage_root


@dataclass(frozen=True)
class Image:
    """An image that is ready for any runtime on this node."""

    digest: str
    """`sha256:` and the hash of `archive`."""
    root: Path
    """The unpacked files, with the usual mount points. Others use them too: never write there."""
    archive: Path
    """The flattened tar file in the gateway, as `docker import` takes it."""
    variables: Mapping[str, str]
    """The image's own ENV."""
    arch: str


_resolved: dict[tuple[str, str, Gateway, Path], Image] = {}


def resolve_image(reference: str, arch: str | None = None) -> Image:
    """Return the image for a name, a digest, or the absolute path of a folder or archive.

    It must be for `arch`, by default this node's. Nothing is ever pulled. A process keeps the
    image that a reference first gave it, which makes later calls cheap.
    """
    gateway = Gateway.chosen()
    key = (reference, machine_name(arch), gateway, stage_root())
    image = _resolved.get(key)
    if not (image and image.root.is_dir() and image.archive.is_file()):
        with explained(f"use the image {reference}", REMEDY):
            image = _resolved[key] = _resolve(gateway, reference, arch)
    return image


def _resolve(gateway: Gateway, reference: str, arch: str | None) -> Image:
    wanted = machine_name(arch)
    if reference.startswith("/"):
        if gateway.folder.is_dir() and not os.access(gateway.folder, os.W_OK):
            gateway = Gateway.personal()
        digest = import_if_changed(gateway, Path(reference), arch)
    else:
        digest = find_digest(gateway, reference, wanted)
    archive = gateway.archive(digest)
    description = read_description(archive)
    if description.arch != wanted:
        raise wrong_architecture(reference, description.arch, wanted)
    return Image(digest, stage(archive, digest), archive, description.variables, description.arch)
