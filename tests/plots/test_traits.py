"""What a benchmark, format or runtime declares, whether built in or from another package."""

import json
import os
import subprocess
import sys

import pytest

from chpce_lab.analysis.claims.env_filters import runtime_kind
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.subsystems import subsystem
from chpce_runners.environments import RUNTIMES
from support.stores import fill_store, make_cell, metric

PLUG_INS = """
from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.readers.formats import Format
from chpce_runners.environments.container.base import Container

class Copy(Benchmark):
    subsystem = {"to_device": "gpu", "*": "memory"}
    byte_dimensions = ("chunk",)
    description = "Copies to a GPU"
    metric_names = {"to_*": "{} bandwidth"}

class Jail(Container):
    pass

IOR = Format(("IOR",), lambda text: [], subsystem="disk", tools=("ior-*",))
"""
ENTRY_POINTS = """
[chpce_lab.benchmarks]
copy = third_party:Copy
broken = no_such_module:Broken
[chpce_lab.formats]
ior = third_party:IOR
[chpce_lab.runtimes]
jail = third_party:Jail
"""
PROGRAM = """
import json
from chpce_lab import plots
from chpce_lab.analysis.claims.env_filters import CONTAINER
from chpce_lab.analysis.names import metric_name, tool_description
from chpce_lab.plots.labels import position_text
from chpce_lab.report import Page

page = Page(store)
tiles = plots.verdict_map(page.verdicts, tools=page.tools).axes[0].get_xticklabels()
print(json.dumps({
    "columns": [label.get_text() for label in tiles],
    "size": position_text({"chunk": 4096}, "copy"),
    "words": [tool_description("copy"), metric_name("copy", "to_device")],
    "containers": sorted({cell.env for cell in page.cells if CONTAINER.includes(cell)}),
    "shown": sorted({metric.attrs["tool"] for metric in page.own_programs()}),
}))
"""
AS_RELEASED = {
    "start-up": "startup",
    "compute": "hpl linpack hpcg micro-dgemm hpcc:HPL_time hpcc:StarDGEMM_Gflops hpcc:MPIFFT_time1",
    "memory": "stream micro-stream micro-gups hpcc:StarSTREAM_Add hpcc:MPIRandomAccess_LCG_GUPs",
    "interconnect": "osu-bw osu-bcast imb-pingpong micro-p2p micro-alltoallv hpcc:PTRANS_GBs",
    "disk": "iozone iozone-ops fio micro-io",
    "applications": "command namd gromacs lammps openfoam perf tau stream-like unknown",
}


@pytest.mark.parametrize(("expected", "names"), AS_RELEASED.items())
def test_built_in_tools_declare_their_subsystems(expected, names):
    found = {name: subsystem(*name.split(":")) for name in names.split()}
    assert found == dict.fromkeys(found, expected)


@pytest.mark.parametrize(
    "name",
    [
        *("micro-p2p:size", "micro-alltoallv:size", "osu-bw:size", "osu-bcast:size"),
        *("imb-bcast:size", "micro-io:record_size", "iozone:file_size", "iozone-ops:record_size"),
        *("fio:block_size", "micro-stream:array_size", "micro-gups:table_size"),
    ],
)
def test_only_declared_dimensions_count_bytes(name):
    tool, dimension = name.split(":")
    assert position_text({dimension: 4096}, tool).endswith(" 4 KiB")
    assert position_text({dimension: 4096}, "command").endswith(" 4096")


def test_built_in_runtimes_declare_their_kinds():
    others = {"baremetal": "bare metal", "qemu": "vm", "command": "other"}
    kinds = {name: runtime_kind(name) for name in RUNTIMES}
    assert kinds == dict.fromkeys(RUNTIMES, "container") | others


@pytest.mark.parametrize("installed", [True, False])
def test_a_plug_in_is_classified_by_its_own_declarations(tmp_path, installed, capsys):
    rate = metric("GB/s", "higher")
    tools = {"copy": ["to_device", "on_host"], "ior-write": ["rate"], "broken": ["rate"]}
    cells = [
        make_cell(env, tool, tool=tool, runtime=env, metrics=dict.fromkeys(names, rate))
        for tool, names in tools.items()
        for env in ("baremetal", "jail")
    ]
    fill_store(tmp_path / "store", cells, lambda cell, _: [[name, 1.0] for name in cell.metrics])
    program = f"store = {str(tmp_path / 'store')!r}\n{PROGRAM}"
    if installed:
        (metadata := tmp_path / "third_party-1.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: third-party\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
        (tmp_path / "third_party.py").write_text(PLUG_INS)
        printed = subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": str(tmp_path)}
        )
    else:
        exec(program, {})
        printed = capsys.readouterr().out
    assert json.loads(printed) == {
        "columns": ["memory", "disk", "applications", "gpu"] if installed else ["applications"],
        "size": "chunk 4 KiB" if installed else "chunk 4096",
        "words": ["Copies to a GPU", "To device bandwidth"] if installed else ["", "To device"],
        "containers": ["jail"] if installed else [],
        "shown": ["broken", "copy", "ior-write"],
    }
