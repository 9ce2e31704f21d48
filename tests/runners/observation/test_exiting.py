"""A process that is exiting shows the top control groups of version 1, which are not its own."""

import os
import subprocess
from pathlib import Path

import chpce_runners
from chpce_runners.system.cgroups import membership_of
from support import require

OBSERVER = Path(chpce_runners.__file__).parent / "native" / "observer"
OWN = Path("/proc/self/cgroup").read_text()


def test_the_observer_keeps_the_groups_of_a_process_that_exits_while_it_is_sampled(tmp_path):
    require("cc")
    sources = [path for path in OBSERVER.glob("*.c") if path.name != "main.c"]
    sources.append(Path(__file__).with_name("exiting.c"))
    program = tmp_path / "exiting"
    options = ["-I", OBSERVER, "-Wl,--wrap=read_file", "-o", program]
    subprocess.run(["cc", *sources, *options], check=True)
    assert subprocess.check_output([program], text=True, timeout=60) == OWN


def test_the_node_takes_no_groups_from_a_process_that_has_exited():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert membership_of(child.pid) == OWN.strip()
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert membership_of(child.pid) == ""
    assert membership_of(child.pid) == ""
