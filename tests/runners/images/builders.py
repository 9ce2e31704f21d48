"""Layers and archives, written entry by entry."""

import gzip
import hashlib
import io
import json
import os
import stat
import subprocess
import sys
import tarfile

from chpce_runners.images.architectures import machine_name, registry_name

NATIVE = registry_name(machine_name())
FOREIGN = "ppc64le" if NATIVE != "ppc64le" else "s390x"
_MEDIA = "application/vnd.oci.image"


def entry(name, kind, content=b"", **fields):
    header = tarfile.TarInfo(name)
    header.type, header.size = kind, len(content)
    for field, value in fields.items():
        setattr(header, field, value)
    return header, content


def file(name, content=b"", **fields):
    return entry(name, tarfile.REGTYPE, content, **fields)


def folder(name, mode=0o755):
    return entry(name, tarfile.DIRTYPE, mode=mode)


def symlink(name, target):
    return entry(name, tarfile.SYMTYPE, linkname=target)


def hardlink(name, target):
    return entry(name, tarfile.LNKTYPE, linkname=target)


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for header, content in entries:
            archive.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def tarball(path, *entries):
    path.write_bytes(tar(*entries))
    return path


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blob_path(layout, digest):
    return layout / "blobs" / digest.replace(":", "/")


def add_blob(layout, content, media):
    path = blob_path(layout, sha256(content))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return {"mediaType": f"{_MEDIA}.{media}", "digest": sha256(content), "size": len(content)}


def add_manifest(layout, layers, arch=NATIVE, env=(), diff_ids=None):
    config = {
        "os": "linux",
        "architecture": arch,
        "config": {"Env": list(env)},
        "rootfs": {"type": "layers", "diff_ids": diff_ids or [sha256(layer) for layer in layers]},
    }
    manifest = {
        "schemaVersion": 2,
        "config": add_blob(layout, json.dumps(config).encode(), "config.v1+json"),
        "layers": [add_blob(layout, compress(layer), "layer.v1.tar+gzip") for layer in layers],
    }
    descriptor = add_blob(layout, json.dumps(manifest).encode(), "manifest.v1+json")
    return descriptor | {"platform": {"os": "linux", "architecture": arch}}


def compress(layer):
    return gzip.compress(layer, mtime=0)


def write_index(layout, **descriptors):
    manifests = [
        descriptor | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        for tag, descriptor in descriptors.items()
    ]
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))
    return layout


def oci_layout(layout, *layers, **settings):
    """Write an OCI layout with one image, tagged `v1`."""
    return write_index(layout, v1=add_manifest(layout, layers, **settings))


def two_architectures(layout):
    """Write an OCI layout whose `v1` has a file /arch that says which one was taken."""
    manifests = [
        add_manifest(layout, [tar(file("arch", arch.encode()))], arch) for arch in (FOREIGN, NATIVE)
    ]
    index = json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()
    return write_index(layout, v1=add_blob(layout, index, "index.v1+json"))


def snapshot(root):
    """Describe a folder: each path's mode, and its target or contents, time and hard links."""
    paths = {str(path.relative_to(root)): path for path in _paths(root)}
    names = {}
    for name, path in paths.items():
        names.setdefault(path.lstat().st_ino, set()).add(name)
    described = {}
    for name, path in paths.items():
        status = path.lstat()
        described[name] = [stat.filemode(status.st_mode)]
        if path.is_symlink():
            described[name] += [str(path.readlink())]
        elif path.is_file():
            described[name] += [path.read_bytes(), status.st_mtime, names[status.st_ino]]
    return described


def _paths(root):
    for parent, folders, files in os.walk(root):
        yield from (root / parent / name for name in folders + files)


def python(code, *arguments):
    """Start another process, as another run or another node would be."""
    argv = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)


def output_of(process):
    output, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return output.strip()
