"""`chpce image`, without a registry."""

import json

import pytest
from typer.testing import CliRunner

from chpce_lab.cli.image import app
from chpce_lab.errors import LabError
from chpce_runners.images import resolve_image
from runners.images.builders import FOREIGN, file, tarball, two_architectures


def image(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def listed():
    return [(item["names"], item["arch"]) for item in json.loads(image("list", "--json"))]


def test_import_list_and_remove(tmp_path):
    source = tarball(tmp_path / "my [red]root.tar", file("a"))
    said = image("import", source)
    image("import", source, "--name", "other")
    found = resolve_image("my [red]root")
    assert found.digest in said
    assert "my [red]root, other" in image("list")
    assert "its image has others" in image("remove", "other")
    assert listed() == [(["my [red]root"], found.arch)]
    assert found.digest in image("remove", "my [red]root")
    assert "holds no images" in image("list")
    assert not found.root.exists()
    with pytest.raises(LabError, match="there is no image 'other'"):
        image("remove", "other")


def test_a_replaced_image_stays_until_its_digest_is_removed(tmp_path):
    old = image("import", tarball(tmp_path / "solver.tar", file("old"))).split()[-1]
    image("import", tarball(tmp_path / "solver.tar", file("new")))
    assert (resolve_image("solver").root / "new").exists()
    assert [names for names, _ in listed()] == [["solver"], []]
    image("remove", old[:19])
    assert [names for names, _ in listed()] == [["solver"]]


def test_a_name_is_removed_for_one_architecture(tmp_path):
    layout = two_architectures(tmp_path / "solver")
    image("import", layout)
    image("import", layout, "--arch", FOREIGN)
    image("remove", "solver", "--arch", resolve_image("solver").arch)
    assert listed() == [(["solver"], FOREIGN)]


def test_a_damaged_image_is_listed_as_such(tmp_path, gateway):
    digest = image("import", tarball(tmp_path / "solver.tar", file("a"))).split()[-1]
    gateway.archive(digest).write_bytes(b"")
    assert listed() == [(["solver"], "damaged")]


@pytest.mark.parametrize("reference", ["./root.tar", "two words", "oci-archive:root.tar"])
def test_pull_takes_registry_references_only(reference, monkeypatch):
    monkeypatch.delattr("chpce_runners.images.pulling._download")
    with pytest.raises(LabError, match="chpce image import"):
        image("pull", reference)


def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tarball(tmp_path / "solver.tar", file("new"))
    assert (resolve_image("~/solver.tar").root / "new").exists()
