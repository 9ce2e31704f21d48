"""Pulling by the real skopeo, from a real registry on loopback."""

import subprocess

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.images import resolve_image
from chpce_runners.images.pulling import pull_image
from runners.images import builders as build
from runners.images.builders import FOREIGN, NATIVE, file, output_of, python, tar
from support.images import loopback_registry

pytestmark = pytest.mark.slow

CHPCE_IMAGE = "from chpce_lab.cli.image import app; app()"


class Registry:
    def __init__(self, address, storage):
        self.address, self.storage = address, storage

    def push(self, layout, name, *options):
        reference = f"{self.address}/{name}"
        copy = ["skopeo", "--insecure-policy", "copy", "-q", "--dest-tls-verify=false", *options]
        subprocess.run([*copy, f"oci:{layout}:v1", f"docker://{reference}"], check=True)
        return reference


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    home = tmp_path_factory.mktemp("registry")
    with loopback_registry(home) as address:
        yield Registry(address, home / "storage")


@pytest.mark.parametrize("manifest", ["oci", "v2s2"])
def test_pulls_at_once_give_the_image_that_was_pushed(registry, gateway, tmp_path, manifest):
    layers = tar(file("old"), file("big", bytes(2**22))), tar(file(".wh.old"), file("new"))
    layout = build.oci_layout(tmp_path / "layout", *layers, env=["A=1"])
    reference = registry.push(layout, f"team/solver:{manifest}", "--format", manifest)
    pulls = [python(CHPCE_IMAGE, "pull", reference, "--no-tls-verify") for _ in range(3)]
    [said] = {output_of(pull) for pull in pulls}
    image = resolve_image(reference)
    assert image.digest in said
    assert set(gateway.folder.iterdir()) == {image.archive, gateway.folder / "names"}
    assert image == resolve_image(str(layout))


def test_each_architecture_is_pulled_under_one_name(registry, gateway, tmp_path):
    reference = registry.push(build.two_architectures(tmp_path / "layout"), "multi", "--all")
    for arch in (None, FOREIGN):
        pull_image(gateway, f"docker://{reference}", "solver", arch, tls_verify=False)
    assert (resolve_image("solver").root / "arch").read_text() == NATIVE
    assert (resolve_image("solver", FOREIGN).root / "arch").read_text() == FOREIGN
    with pytest.raises(Unavailable, match="Choose an architecture"):
        pull_image(gateway, reference, arch="riscv64", tls_verify=False)


def test_failed_pulls_name_the_remedy_and_keep_nothing(registry, gateway, tmp_path):
    layer = tar(file("only in this test"))
    reference = registry.push(build.oci_layout(tmp_path / "layout", layer), "rotten")
    with pytest.raises(Unavailable, match="pass --no-tls-verify"):
        pull_image(gateway, reference)
    with pytest.raises(Unavailable, match=r"manifest unknown.*Check the image's name"):
        pull_image(gateway, f"{reference}:typo", tls_verify=False)
    [blob] = registry.storage.glob(f"**/{build.sha256(build.compress(layer))[7:]}/data")
    blob.write_bytes(blob.read_bytes()[:-1] + b"!")
    with pytest.raises(Unavailable, match="copy is damaged"):
        pull_image(gateway, reference, tls_verify=False)
    assert list(gateway.folder.iterdir()) == []


def test_the_users_trust_policy_is_obeyed(registry, gateway, tmp_path, monkeypatch):
    reference = registry.push(build.oci_layout(tmp_path / "layout", tar(file("a"))), "untrusted")
    policy = tmp_path / ".config/containers/policy.json"
    policy.parent.mkdir(parents=True)
    policy.write_text('{"default": [{"type": "reject"}]}')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    with pytest.raises(Unavailable, match="does not accept the image"):
        pull_image(gateway, reference, tls_verify=False)
    policy.write_text("")
    with pytest.raises(Unavailable, match="Say what skopeo may pull"):
        pull_image(gateway, reference, tls_verify=False)
