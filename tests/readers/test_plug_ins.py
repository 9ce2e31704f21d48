"""Plug-ins that were written before a tool of the same name was built in."""

import pytest

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.readers import FORMATS, Format, Run, detection
from chpce_lab.readers.formats import file_formats
from chpce_lab.readers.runs import value
from chpce_runners.instruments import INSTRUMENTS
from chpce_runners.launchers import LAUNCHERS
from chpce_runners.registry import Registry
from support.outputs import READ_ONLY_OUTPUTS


def test_a_plug_in_takes_only_a_replaceable_name(tmp_path, monkeypatch):
    (metadata := tmp_path / "site-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: site\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[g]\nold = builtins:str\nnew = builtins:str\n")
    monkeypatch.syspath_prepend(tmp_path)
    later = {"new": "builtins:int", "other": "builtins:int"}
    assert dict(Registry("g", {"old": "builtins:int"}, later)) == {
        "old": int,
        "new": str,
        "other": int,
    }


@pytest.mark.parametrize(
    ("registry", "name"),
    [(FORMATS, "npb"), (BENCHMARKS, "lammps"), (LAUNCHERS, "intelmpi"), (INSTRUMENTS, "ptrace")],
)
def test_names_that_plug_ins_could_have_chosen_are_replaceable(registry, name):
    assert name in registry.replaceable


def test_a_run_that_a_plug_in_reads_counts_once(monkeypatch):
    own = Format(("mdtest",), lambda _: [Run(benchmark="mdtest", values=value("own", "7", "s"))])
    monkeypatch.setattr(detection, "file_formats", lambda: {**file_formats(), "site": own})
    (run,) = detection.find_runs((READ_ONLY_OUTPUTS / "mdtest.out").read_text())
    assert [one.metric for one in run.values] == ["own"]
