"""Raw output that is missing, and a store that is taken away from its writer."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from analysis.builders import store_of
from chpce_lab import open_store
from chpce_lab.cli.main import app
from chpce_lab.errors import StoreError
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.writer import Writer
from support.commands import chpce, script_study, write_study
from support.stores import add_round, make_cell

HARMS = {
    "is gone": lambda path: path.unlink(),
    "is cut short": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "cannot be read": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


def status(store, *options):
    return CliRunner().invoke(app, ["status", "--store", str(store), *options]).stdout


@pytest.mark.parametrize("harm", HARMS)
def test_lost_output_is_named_and_a_whole_copy_brings_it_back(tmp_path, harm):
    whole, broken, merged = (tmp_path / name for name in ("whole", "broken", "merged"))
    assert store_of(whole, {"baremetal": 1, "vm": 1}).lost_output == []
    shutil.copytree(whole, broken)
    HARMS[harm](next(broken.glob("raw/*")))
    if harm != "cannot be read":
        assert f".gz {harm}" in status(broken)
    assert any(harm in text for text in merge_stores([broken], merged).warnings)
    (message,) = json.loads(status(merged, "--json"))["lost_output"]
    assert "merged from lacked it" in message
    for target in [merged] + [broken] * (harm != "cannot be read"):
        assert merge_stores([whole], target).corrected >= 14
        store = open_store(target)
        assert (store.lost_output, len(store.trials())) == ([], 16)
        assert "elapsed" in store.output(store.trials()["trial"].iloc[-1])["stdout"]


@pytest.mark.parametrize("part", ["", "journal", "raw", "store.json"])
def test_a_writer_stops_when_a_part_of_its_store_is_moved(tmp_path, part):
    root, cells = tmp_path / "store", [make_cell("vm")]
    writer = Writer(root)
    add_round(writer, cells, lambda _: [["elapsed", 1]])
    (root / part).rename(tmp_path / "moved")
    with pytest.raises(StoreError, match="deleted or moved"), writer:
        add_round(writer, cells, lambda _: [["elapsed", 1]])
    assert not (root / part).exists()


def test_a_run_ends_with_status_2_within_the_trial_that_loses_its_store(tmp_path):
    store, count = tmp_path / "results", tmp_path / "count"
    script = f"echo >> {count}; rm -r {store}; sleep 900; echo elapsed 1"
    study = write_study(tmp_path, script_study(script, repeats=6))
    assert "deleted or moved" in chpce("run", study, "--store", store, status=2).stderr
    assert count.read_text() == "\n"
    assert not store.exists()
