"""Finding an image's layers and settings in an OCI layout or in what `docker save` writes."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, cast

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import machine_name
from chpce_runners.images.errors import BadImage
from chpce_runners.images.flat import MAX_JSON_BYTES, ImageMetadata
from chpce_runners.images.tree import File, Tree

MAX_LAYERS = 256
_MAX_MANIFESTS = 1000
_DIGEST = re.compile(r"(sha256|sha512):[0-9a-f]{64,128}")
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


@dataclass(frozen=True)
class ManifestLayer:
    """A layer's path, and its expected digests as stored and after decompression."""

    path: str
    stored_digest: str | None
    content_digest: str


@dataclass(frozen=True)
class Manifest:
    """One image of an archive."""

    metadata: ImageMetadata
    layers: tuple[ManifestLayer, ...]
    tags: tuple[str, ...]


def read_manifests(files: Tree) -> list[Manifest] | None:
    """Return the Linux images in an archive, or None if it is a plain root filesystem."""
    try:
        if files.file("oci-layout"):
            found = list(_oci_manifests(files))
        elif saved := _docker_index(files):
            found = [_docker_manifest(files, item) for item in saved]
        else:
            return None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadImage(f"its manifest is damaged ({type(error).__name__}: {error})") from None
    return [manifest for manifest in found if manifest]


def choose_manifest(manifests: list[Manifest], arch: str | None, tag: str | None) -> Manifest:
    """Select one image by its tag and, if several remain, by its architecture."""
    if not manifests:
        raise BadImage("it holds no Linux image")
    chosen = [manifest for manifest in manifests if tag is None or tag in manifest.tags]
    if arch or len(chosen) > 1:
        chosen = [item for item in chosen if item.metadata.arch == machine_name(arch)]
    if len({(item.layers, item.metadata.encode()) for item in chosen}) == 1:
        return chosen[0]
    held = ", ".join(
        f"{' = '.join(item.tags) or 'one without a tag'} ({item.metadata.arch})"
        for item in manifests[:20]
    )
    raise Unavailable(
        f"{'several images match' if chosen else 'no image matches'}: there is {held}",
        "Choose one with --arch, or with `chpce image import --tag`.",
    )


def member(files: Tree, path: str) -> File:
    """Return a file that a manifest names."""
    if file := files.file(path):
        return file
    raise BadImage(f"its manifest names {path!r}, which is missing")


def verify(stream: IO[bytes], digest: str, what: str) -> None:
    """Raise `BadImage` unless a stream has this digest. Rewinds the stream."""
    algorithm, _, expected = digest.partition(":")
    actual = hashlib.file_digest(cast(io.BufferedReader, stream), algorithm).hexdigest()
    if actual != expected:
        raise BadImage(f"{what} does not match its digest {digest}")
    stream.seek(0)


def _oci_manifests(files: Tree) -> Iterator[Manifest | None]:
    pending = [(item, _tags(item)) for item in _load(files, "index.json")["manifests"]]
    for count, (descriptor, tags) in enumerate(pending):
        if count > _MAX_MANIFESTS:
            raise BadImage(f"it has more than {_MAX_MANIFESTS} manifests")
        path = _blob_path(descriptor)
        # `docker save` lists every platform of an image, but holds only those that were pulled.
        if "platform" in descriptor and not files.file(path):
            continue
        document = _load(files, path, descriptor["digest"])
        if "manifests" in document:
            pending += [(item, tags) for item in document["manifests"]]
        else:
            config = _load(files, _blob_path(document["config"]), document["config"]["digest"])
            stored = [(_blob_path(layer), layer["digest"]) for layer in document["layers"] or []]
            yield _manifest(config, stored, tags)


def _docker_index(files: Tree) -> list[Any] | None:
    try:
        index = _load(files, "manifest.json")
    except (BadImage, ValueError):
        return None
    is_docker = isinstance(index, list) and all(
        isinstance(item, dict) and "Layers" in item for item in index
    )
    return index if is_docker else None


def _docker_manifest(files: Tree, item: Any) -> Manifest | None:
    named_by_hash = re.search(r"([0-9a-f]{64})(\.json)?$", item["Config"])
    config = _load(files, item["Config"], f"sha256:{named_by_hash[1]}" if named_by_hash else None)
    stored = [(str(path), None) for path in item["Layers"] or []]
    return _manifest(config, list(stored), tuple(map(str, item.get("RepoTags") or ())))


def _manifest(
    config: Any, stored: list[tuple[str, str | None]], tags: tuple[str, ...]
) -> Manifest | None:
    if config.get("os") != "linux":
        return None
    contents = config["rootfs"].get("diff_ids") or []
    if len(contents) != len(stored):
        raise BadImage(f"it has {len(stored)} layers but the digests of {len(contents)}")
    if len(stored) > MAX_LAYERS:
        raise BadImage(f"it has more than {MAX_LAYERS} layers")
    layers = tuple(
        ManifestLayer(path, digest, _digest(content))
        for (path, digest), content in zip(stored, contents, strict=True)
    )
    settings = [line.partition("=") for line in (config.get("config") or {}).get("Env") or []]
    variables = {name: value for name, equals, value in settings if name and equals}
    return Manifest(ImageMetadata(machine_name(config["architecture"]), variables), layers, tags)


def _tags(descriptor: Any) -> tuple[str, ...]:
    annotations = descriptor.get("annotations") or {}
    return tuple(str(annotations[key]) for key in _NAME_ANNOTATIONS if key in annotations)


def _digest(text: str) -> str:
    if not _DIGEST.fullmatch(text):
        raise BadImage(f"{text[:200]!r} is not a digest")
    return text


def _blob_path(descriptor: Any) -> str:
    return "blobs/" + _digest(descriptor["digest"]).replace(":", "/")


def _load(files: Tree, path: str, digest: str | None = None) -> Any:
    file = member(files, path)
    if file.size > MAX_JSON_BYTES:
        raise BadImage(f"{path!r} is larger than {MAX_JSON_BYTES // 2**20} MiB")
    content = file.head(file.size)
    if digest:
        verify(io.BytesIO(content), digest, repr(path))
    return json.loads(content)
