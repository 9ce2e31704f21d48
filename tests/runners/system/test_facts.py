import ast
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import chpce_runners
from chpce_runners.system.facts import cpu_model, filesystem_of, node_facts
from support import require


def test_the_facts_agree_with_other_tools():
    require("findmnt")
    facts = node_facts()
    assert sorted(cpu for core in facts.cores for cpu in core) == sorted(os.sched_getaffinity(0))
    assert 0 < facts.memory <= psutil.virtual_memory().total
    mounted = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", "/dev/shm"], text=True)
    assert filesystem_of(Path("/dev/shm")) == mounted.split()[-1]


@pytest.mark.parametrize(
    ("cpuinfo", "name"),
    [
        ("cpu family\t: 6\nmodel name\t: Xeon E5\n", "Xeon E5"),
        ("processor\t: 0\ncpu\t\t: POWER8 (raw)\n", "POWER8 (raw)"),
        ("CPU architecture: 8\nCPU part\t: 0xd0c\n", "Arm part 0xd0c"),
    ],
)
def test_the_processor_is_named_on_every_architecture(cpuinfo, name):
    assert cpu_model(cpuinfo) == name


def test_the_node_side_needs_the_standard_library_alone():
    imported = set()
    for path in Path(chpce_runners.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"chpce_runners"}
