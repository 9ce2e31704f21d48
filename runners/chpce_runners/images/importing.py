"""Importing a folder or an archive into the gateway."""

import os
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import machine_name
from chpce_runners.images.errors import BadImage, as_unavailable
from chpce_runners.images.flatten import flatten
from chpce_runners.images.folders import fingerprint
from chpce_runners.images.gateway import REMEDY, Gateway, ImageName, canonical_name, check_name
from chpce_runners.images.tars import Spool
from chpce_runners.system.cache import digest as short_hash


def import_image(
    gateway: Gateway, source: Path, name: str, arch: str | None = None, tag: str | None = None
) -> ImageName:
    """Import a folder or archive under a name, which replaces that name's earlier image."""
    check_name(name)
    with as_unavailable(f"import {source}", REMEDY):
        return store_named(gateway, _checked_source(gateway, source), name, arch, tag)


def store_named(
    gateway: Gateway, source: Path, name: str, arch: str | None, tag: str | None = None
) -> ImageName:
    """Flatten a source into the gateway, and point a name to it."""
    digest, found = _store(gateway, source, arch, tag)
    named = ImageName(canonical_name(name), found, digest)
    gateway.set_name(named)
    return named


def import_if_changed(gateway: Gateway, source: Path, arch: str | None) -> str:
    """Return a source's digest, reading its contents only if it is new or has changed."""
    with as_unavailable(f"import {source}", REMEDY):
        source = _checked_source(gateway, source)
        before = fingerprint(source)
        key = short_hash(machine_name(arch)) + before.key
        if digest := gateway.source_digest(key):
            return digest
        digest, _ = _store(gateway, source, arch, None)
        if fingerprint(source).key != before.key:
            remedy = "Try again when nothing is writing to it."
            raise Unavailable(f"{source} changed while it was imported", remedy)
        if before.settled:
            gateway.set_source(key, digest)
        return digest


def _store(gateway: Gateway, source: Path, arch: str | None, tag: str | None) -> tuple[str, str]:
    wanted = arch and machine_name(arch)
    gateway.prepare()
    with Spool(gateway.folder) as spool:
        tree, metadata = flatten(source, spool, wanted, tag)
        if wanted and metadata.arch != wanted:
            raise Unavailable(
                f"the image is for {metadata.arch}, not {wanted}",
                f"Use an image that was built for {wanted}.",
            )
        return gateway.add(tree, metadata), metadata.arch


def _checked_source(gateway: Gateway, source: Path) -> Path:
    if not os.access(source, os.R_OK):
        raise Unavailable(
            f"the image {source} does not exist or is not readable",
            "Give the path of a folder or an archive that this machine can read.",
        )
    source = source.resolve()
    if not source.is_dir() and not source.is_file():
        raise BadImage("it is neither a folder nor a regular file")
    if source == Path("/"):
        raise Unavailable("/ cannot be imported", "Use `image: host` for this machine's files.")
    if gateway.folder.resolve().is_relative_to(source):
        raise Unavailable(
            f"{source} holds the gateway itself", "Set CHPCE_IMAGES to a folder outside it."
        )
    return source
