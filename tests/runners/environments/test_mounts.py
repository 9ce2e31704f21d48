"""Binds, and roots that are put together from them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.environments.charliecloud import Charliecloud, CharliecloudSettings
from chpce_runners.environments.container.base import ContainerSettings, Mount
from chpce_runners.environments.container.roots import BindRoot
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from chpce_runners.system.rootfs import resolve_in
from runners.environments.node import shell


def test_a_bind_is_expanded_on_the_node(monkeypatch):
    monkeypatch.setenv("SCRATCH", "/scratch/me")
    assert Mount.parse("$SCRATCH/a:/data/:ro") == Mount(Path("/scratch/me/a"), Path("/data"))
    assert Mount.parse("~") == Mount(Path.home(), Path.home(), writable=True)


@pytest.mark.parametrize("bind", ["", "data", "/a:b", "/a:/b:/c", "/a:/b:z", "/a:/", "/a:/b/.."])
def test_a_malformed_bind_is_refused(bind):
    with pytest.raises(ValueError, match="the bind"):
        ContainerSettings(binds=(bind,))


def test_charliecloud_refuses_to_promise_a_read_only_bind():
    with pytest.raises(ValueError, match="cannot bind read-only"):
        CharliecloudSettings(binds=("/data:ro",))


@pytest.mark.parametrize("source", ["/no/such/folder", "$NO_SUCH_VARIABLE"])
def test_a_bind_of_nothing_is_refused(source):
    settings = CharliecloudSettings(binds=(f"{source}:/data",))
    with pytest.raises(Unavailable, match="does not exist on this node"):
        Charliecloud(settings, plan_site(shell(""))).open()


@pytest.fixture(scope="module")
def linked_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("linked")
    (root / "usr/lib").mkdir(parents=True)
    (root / "usr/file").touch()
    for name, target in {"lib": "usr/lib", "absolute": "/usr", "up": "../../usr"}.items():
        (root / name).symlink_to(target)
    return root


@given(st.lists(st.sampled_from(["usr", "lib", "absolute", "up", "..", "new"]), max_size=8))
def test_an_images_links_lead_into_the_image(linked_root, parts):
    assert resolve_in(linked_root, Path("/", *parts)).resolve().is_relative_to(linked_root)


def test_a_root_gains_a_mount_point_and_keeps_its_files(linked_root, tmp_path):
    skeleton = BindRoot.of(linked_root, [Mount(tmp_path, Path("/absolute/new"), True)])
    assert skeleton.mounts == [
        Mount(linked_root / "usr/file", Path("/usr/file")),
        Mount(linked_root / "usr/lib", Path("/usr/lib")),
        Mount(tmp_path, Path("/usr/new"), True),
    ]
    skeleton.build(built := tmp_path / "built")
    assert (built / "lib").is_dir()
    assert (built / "usr/file").is_file()
    assert (built / "usr/new").is_dir()
    assert not (linked_root / "usr/new").exists()
