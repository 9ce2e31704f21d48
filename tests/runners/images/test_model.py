"""Flattening against a simple model of an overlay, and against umoci."""

import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_runners.images import resolve_image
from runners.images.builders import file, folder, hardlink, oci_layout, snapshot, symlink, tar
from support import require

OPAQUE = ".wh..wh..opq"
leaves = st.binary(max_size=3) | st.sampled_from(["/a", "../b", "c"]) | st.none()


def folders(values):
    """A layer's folder: bytes are files, text is a link, None is a whiteout."""
    return st.builds(
        lambda children, opaque: children | ({OPAQUE: b""} if opaque else {}),
        st.dictionaries(st.sampled_from("abc"), values, min_size=1),
        st.sampled_from([False, False, True]),
    )


def overlay(lower, upper):
    merged = {} if OPAQUE in upper else dict(lower)
    for name, value in upper.items():
        if isinstance(value, dict):
            below = merged.get(name)
            value = overlay(below if isinstance(below, dict) else {}, value)
        merged[name] = value
    return {name: value for name, value in merged.items() if value is not None and name != OPAQUE}


def entries(layer, prefix, random):
    yield folder(prefix)
    for name, value in random.sample(list(layer.items()), len(layer)):
        if isinstance(value, dict):
            yield from entries(value, f"{prefix}/{name}", random)
        elif value is None:
            yield file(f"{prefix}/.wh.{name}")
        else:
            yield (file if isinstance(value, bytes) else symlink)(f"{prefix}/{name}", value)


def read(path):
    if path.is_symlink():
        return str(path.readlink())
    return (
        {item.name: read(item) for item in path.iterdir()} if path.is_dir() else path.read_bytes()
    )


@settings(max_examples=100)
@given(
    st.lists(folders(leaves | folders(leaves | folders(leaves))), min_size=2, max_size=4),
    st.randoms(use_true_random=False),
)
def test_random_layers_flatten_like_an_overlay(tmp_path_factory, layers, random):
    expected = {}
    for layer in layers:
        expected = overlay(expected, layer)
    layout = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
    oci_layout(layout, *(tar(*entries(layer, "top", random)) for layer in layers))
    assert read(resolve_image(str(layout)).root / "top") == expected


def test_umoci_makes_the_same_files_of_the_same_layers(tmp_path):
    require("umoci")
    first = tar(
        *map(
            folder, ["x", "x/usr", "x/usr/lib", "x/opaque", "x/opaque/sub", "x/gone", "x/to-file"]
        ),
        *(file(f"x/{name}/old", b"old") for name in ("opaque", "opaque/sub", "gone", "to-file")),
        file("x/to-folder", b"file"),
        file("x/usr/lib/doomed"),
        file("x/tool", b"v1", mode=0o750, mtime=1_000_000),
        hardlink("x/alias", "x/tool"),
        symlink("x/absolute", "/x/usr/lib"),
        symlink("x/relative", "usr/lib"),
    )
    second = tar(
        folder("x/opaque", 0o700),
        folder("x/opaque/sub"),
        file("x/opaque/sub/early", b"early"),
        file(f"x/opaque/{OPAQUE}"),
        file("x/opaque/late", b"late"),
        file("x/.wh.gone"),
        file("x/to-file", b"now a file"),
        folder("x/to-folder"),
        file("x/absolute/one", b"1"),
        file("x/relative/two", b"2"),
        file("x/absolute/.wh.doomed"),
        file("x/tool", b"v2", mode=0o755, mtime=2_000_000),
    )
    third = tar(folder("x/gone"), hardlink("x/gone/é third", "x/alias"), file("x/.wh.relative"))
    layout = oci_layout(tmp_path / "layout", first, second, third)
    argv = ["umoci", "raw", "unpack", "--rootless", "--image", "layout:v1", "theirs"]
    subprocess.run(argv, cwd=tmp_path, check=True)
    ours = snapshot(resolve_image(str(layout)).root / "x")
    assert ours == snapshot(tmp_path / "theirs/x")
    assert {"usr/lib/one", "gone/é third"} < ours.keys()
