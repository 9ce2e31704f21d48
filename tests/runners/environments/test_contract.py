"""What every runtime must do, tried on the real one with `image: host` and with a real image."""

import json
import os
import secrets
import shutil
from pathlib import Path

import pytest

from chpce_lab.diagnosis.observed import read_observation
from chpce_runners.execution.observing import run_observed
from chpce_runners.jobs import Job, Layout, Step
from chpce_runners.system.facts import node_facts
from runners.environments.leftovers import command_lines, eventually, leftovers
from runners.environments.node import (
    close_instance,
    open_instance,
    output,
    shell,
    start_node,
    trial,
)
from support.images import MARKER, MARKER_TEXT
from support.observing import observe
from support.runtimes import CONTAINERS, NAMES

pytestmark = pytest.mark.slow

AWKWARD = (
    *("", " ", "two words", "it's", '"quoted"', "$HOME", "$(echo no)", "`echo no`", "*", "a;b|c&"),
    *("back\\slash", "two\nlines", "tab\t", "--help", "--", "-v", "a=b,c:d", "#x", "naïve ✓"),
)
CHOSEN = {f"CHOSEN_{number}": value for number, value in enumerate(AWKWARD)}
SECRETS = {"USERS_TOKEN": secrets.token_hex(), "STUDYS_TOKEN": secrets.token_hex()}


class Subject:
    """One case's instance. The tests share it, which spares a virtual machine its boots."""

    def __init__(self, name, spec, node, job):
        self.name, self.spec, self._node, self._job = name, spec, node, job
        self.on_host = getattr(spec.settings, "image", "host") == "host"
        self.site = None

    def run(self, job):
        self.site = self.site or self._node.call(open_instance, self.spec, self._job)
        return self._node.call(trial, job)

    def close(self):
        self.site = None
        self._node.call(close_instance)


@pytest.fixture(
    scope="module",
    params=[(name, "host") for name in NAMES] + [(name, "image") for name in CONTAINERS],
    ids="-".join,
)
def subject(request, runtimes, ranks_program, tmp_path_factory):
    name, root = request.param
    settings = {"image": request.getfixturevalue("image")} if root == "image" else {}
    chosen = CHOSEN | {"STUDYS_TOKEN": SECRETS["STUDYS_TOKEN"], "MKL_NUM_THREADS": "7"}
    spec = runtimes.spec(name, env=chosen, **settings)
    job = Job((), ranks_program, workdir=str(tmp_path_factory.mktemp("work") / "a user's, földer"))
    with start_node(runtimes.variables | {"USERS_TOKEN": SECRETS["USERS_TOKEN"]}) as node:
        subject = Subject(name, spec, node, job)
        yield subject
        subject.close()


def test_exit_status_and_both_streams_arrive_unchanged(subject):
    outcome = subject.run(shell(r"printf 'a\r\n\000\377'; printf 'it broke' >&2; exit 42"))
    assert (outcome.status, outcome.exit_code) == ("failed", 42)
    assert outcome.outputs == {"stdout": b"a\r\n\0\xff", "stderr": b"it broke"}
    assert "it broke" in outcome.reason


def test_a_program_that_is_not_there_fails_by_name(subject):
    outcome = subject.run(Job((Step(("/bin/no-such-program",)),)))
    assert outcome.status == "failed"
    assert "no-such-program" in outcome.reason


def test_files_go_in_pass_between_steps_and_come_out(subject):
    content = bytes(range(256)) * 1024
    first = Step(("/bin/sh", "-c", 'cat "in/a b" > "$TMPDIR/kept"; mkdir out'), measured=False)
    second = Step(("/bin/sh", "-c", 'cat "$TMPDIR/kept" > out/é; stat -c %u out; cat out/é'))
    outcome = subject.run(Job((first, second), files={"in/a b": content}, collect=("out/*",)))
    assert outcome.status == "ok", outcome.reason
    assert outcome.outputs["out/é"] == content
    assert outcome.outputs["stdout"].endswith(b"\n" + content)


def test_awkward_arguments_arrive_unchanged(subject):
    outcome = subject.run(Job((Step(("/usr/bin/printf", r"%s\0", *AWKWARD)),)))
    assert output(outcome).split("\0") == [*AWKWARD, ""]


def test_variables_arrive_unchanged_and_stay_out_of_the_record(subject):
    outcome = subject.run(Job((Step(("/usr/bin/env", "-0")),)))
    seen = dict(line.split("=", 1) for line in output(outcome).split("\0") if line)
    expected = CHOSEN | SECRETS | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "7"}
    assert {name: seen.get(name) for name in expected} == expected
    assert Path(seen["TMPDIR"]).parent == subject.site.temporary
    if subject.on_host:
        assert seen["PATH"].startswith(os.environ["PATH"].split(":")[0])
    for secret in SECRETS.values():
        assert secret not in f"{outcome.argv} {outcome.variables}"


def test_the_trial_really_runs_inside_on_its_one_core(subject):
    script = f"""readlink /proc/self/ns/mnt; cat /proc/cmdline; echo "$WRAPPED"
        grep Cpus_allowed_list /proc/self/status; cat {MARKER} || echo"""
    mounts, boot, wrapped, cpus, marker = output(subject.run(shell(script))).splitlines()
    same_kernel = boot.strip() == Path("/proc/cmdline").read_text().strip()
    same_mounts = same_kernel and mounts == str(Path("/proc/self/ns/mnt").readlink())
    assert same_kernel == (subject.name != "qemu")
    assert same_mounts == (subject.name in ("baremetal", "command"))
    assert wrapped == ("yes" if subject.name == "command" else "")
    assert marker == ("" if subject.on_host else MARKER_TEXT.strip())
    first_core = node_facts().cores[0] if same_kernel else (0,)
    assert {int(cpu) for cpu in cpus.split()[1].replace("-", ",").split(",")} <= set(first_core)


def test_two_observed_mpi_ranks_form_one_job_with_single_copy_memory(subject, ranks_program):
    job = Job((Step((ranks_program.executable,), mpi=True),), ranks_program, Layout(2), timeout=300)
    # In an emulated machine, observing all of MPI's libraries takes many seconds.
    is_slow = subject.name == "qemu"
    outcome = subject.run(job) if is_slow else run_observed(subject.run, job, "a key")
    ranks = sorted(map(json.loads, output(outcome).splitlines()), key=lambda rank: rank["rank"])
    assert [(r["size"], r["received"], r["copied"]) for r in ranks] == [(2, 11, 11), (2, 10, 10)]
    if len(node_facts().cores) > 1:
        assert ranks[0]["cpu"] != ranks[1]["cpu"]
    node_has = shutil.disk_usage("/dev/shm").total
    assert ranks[0]["shm"] >= (2**28 if subject.name == "qemu" else node_has)

    if is_slow:
        assert "mnt" in observe(subject.run, shell("true")).main.own_namespaces
        return
    observation = read_observation(outcome.outputs, outcome.seconds)
    assert [(rank.number, rank.main.name) for rank in observation.ranks] == [
        (0, "ranks"),
        (1, "ranks"),
    ]
    main = observation.main
    library = next(file for file in main.libraries if file.soname.startswith("libmpi.so"))
    assert Path(library.host_path).stat().st_size == library.size
    assert library.filesystem.type
    assert ("mnt" in main.own_namespaces) == (subject.name not in ("baremetal", "command"))
    assert (main.variables["MKL_NUM_THREADS"], main.variables["CHOSEN_2"]) == ("7", "two words")
    assert not [secret for secret in SECRETS.values() if secret in str(observation)]


def test_the_time_limit_ends_everything_and_nothing_is_left_behind(subject, runtimes):
    nap = f"86400.{secrets.randbelow(10**9)}"
    script = 'trap exit TERM; (trap "" TERM; exec setsid sleep "$1") & echo started; wait'
    for limit in (1, 4, 16):  # On a busy machine, the limit may pass before the start.
        outcome = subject.run(shell(script, nap, timeout=limit))
        assert outcome.status == "timeout"
        assert outcome.seconds < limit + 30
        if outcome.outputs["stdout"]:
            break
    assert outcome.outputs["stdout"] == b"started\n"
    assert eventually(lambda: not command_lines(nap)), command_lines(nap)

    assert output(subject.run(shell('setsid sleep "$1" & echo detached', nap))) == "detached\n"
    place = subject.site, subject.spec.runtime, runtimes.variables
    subject.close()
    assert eventually(lambda: not leftovers(*place)), leftovers(*place)
    assert command_lines(nap) == []
