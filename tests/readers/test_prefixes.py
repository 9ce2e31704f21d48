"""A log with a prefix on each line reads like the clean log."""

import random
import re
from itertools import zip_longest

import pytest

import chpce_lab as lab
from chpce_lab.readers import Format, Run, detection
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.runs import first, value
from support import ROOT
from support.outputs import NCCL, OUTPUTS, READ_ONLY_OUTPUTS, output, stream_text, write

SHARED = ROOT.parent / "shared"
PATHS = [
    *OUTPUTS.iterdir(),
    *READ_ONLY_OUTPUTS.iterdir(),
    *(p for p in SHARED.glob("corpus/*/*") if p.is_file() and p.parent.name not in ("tau", "papi")),
    *SHARED.glob("cases/logs/*.txt"),
    *SHARED.glob("cases/logs/*.csv"),
]
LOGS = {f"{p.parent.name}/{p.name}": p.read_text(errors="replace") for p in sorted(PATHS)}
LOGS["nccl"] = NCCL
TIMES = [
    "2025-01-06T10:{0:02}:{1:02}.1234567Z ",
    "2025-01-06T10:{0:02}:{1:02}.123456789+01:00 stdout F ",
    "2025-01-06T10:{0:02}:{1:02}.123456Z 01O ",
    "[2025-01-06T10:{0:02}:{1:02}.123Z] ",
    "2025-01-06 10:{0:02}:{1:02},123 - INFO - ",
    "[10:{0:02}:{1:02}] ",
    "10:{0:02}:{1:02}  ",
    "Jan  6 10:{0:02}:{1:02} ",
    "Jan 06 10:{0:02}:{1:02} node01 bench[4711]: ",
    "[ {0:4}.{1:06}] ",
    "17361576{0:02}.{1:03} ",
    "bench\tRun it\t2025-01-06T10:{0:02}:{1:02}.1234567Z ",
    "#8 {0}.{1:03} ",
    "I0106 10:{0:02}:{1:02}.123456 ",
    "06/01/2025 10:{0:02}:{1:02} ",
    "06-Jan-2025 10:{0:02}:{1:02}\t",
    "[{0:02}:{1:02}] ",
    "[+{0}.{1:02}s] ",
]
NAMES = [
    *("node01: ", "login: ", "10.0.0.7: ", "GPU-A.example.org: ", "    default: "),
    *("bench-1  | ", "\x1b[36mbench_1 |\x1b[0m ", "[pod/bench-x7k/main] ", "logs/run.log:"),
]
RANKS = ["0: ", "  0: ", "[0] ", "[1,0]<stdout>:", "[prterun-node-77@1,0]<stdout>: "]
INDENTS = [" ", "    ", "\t", 12 * " "]
OTHERS = ["> ", "\u2502 ", "# ", "INFO:root:", "Mon Jan  6 10:{0:02}:{1:02} 2025[1,0]<stdout>:"]


def prefixed(text, prefix):
    lines = re.findall(r".*\n|.+", text)
    return [prefix.format(n // 60 % 60, n % 60) + line for n, line in enumerate(lines)]


def summary(text):
    try:
        runs = find_runs(text)
    except lab.LabError:
        return []
    # As text, since NaN differs from itself.
    return [
        repr((r.benchmark, r.values, r.details, r.problem, r.note, r.threads, r.parameters))
        for r in runs
    ]


@pytest.mark.parametrize("name", LOGS)
def test_prefixes_change_nothing(name):
    text, seeded = LOGS[name], random.Random(name)
    clean = summary(text)
    time, host, rank, indent = map(seeded.choice, (TIMES, NAMES, RANKS, INDENTS))
    prefixes = [time, host, indent, seeded.choice(OTHERS)]
    if not re.search(r"(?m)^(\[\S*\d\]| *\d+:)", text):  # A rank's label is never doubled.
        prefixes += [rank + time, time + host + rank, indent + host + time + indent]
    else:
        prefixes.pop()
    for prefix in seeded.sample(prefixes, min(len(prefixes), 1 + 60_000 // len(text))):
        assert summary("".join(prefixed(text, prefix))) == clean, prefix


@pytest.mark.parametrize("prefix", TIMES + NAMES + INDENTS)
def test_only_part_of_a_file_has_the_prefix(prefix):
    text = output("hpccoutf.txt")
    job = "".join(["Starting the job\n", *prefixed(text, prefix), "Done\n"])
    assert summary(job) == summary(text)


def interleaved(*logs):
    return "".join(map("".join, zip_longest(*logs, fillvalue="")))


@pytest.mark.parametrize("template", ["%s: ", "%s  | ", "[%s] " + TIMES[0], TIMES[0] + "%s: "])
def test_interleaved_hosts_are_kept_apart(template):
    for path in sorted([*OUTPUTS.iterdir(), *READ_ONLY_OUTPUTS.iterdir()]):
        text = path.read_text()
        hosts = [prefixed(text, template % name) for name in ("a1", "b2")]
        runs = find_runs(interleaved(*hosts, prefixed(40 * "ready 1.5\n", template % "db")))
        for name in ("a1", "b2"):
            own = [run for run in runs if run.parameters["prefix"] == name]
            assert [(r.values, r.problem) for r in own] == [
                (r.values, r.problem) for r in find_runs(text)
            ], path.name
        assert all("--ignore prefix" in run.note for run in runs)


def test_hosts_can_count_as_simultaneous_copies(tmp_path):
    text = interleaved(prefixed(stream_text(1000), "a: "), prefixed(stream_text(3000), "b: "))
    table = lab.read(write(tmp_path / "out", text), simultaneous=True).query("metric == 'triad'")
    assert table[["value", "copies", "valid"]].to_numpy().tolist() == [[2000, 2, True]]


def test_a_schedulers_message_reaches_each_host():
    hosts = [prefixed(output("osu_latency.out"), name) for name in ("a: ", "b: ")]
    runs = find_runs(interleaved(*hosts) + "slurmstepd: error: *** JOB 7 CANCELLED AT noon ***\n")
    assert ["CANCELLED" in run.problem for run in runs] == [True, True]


@pytest.mark.parametrize("start", [" ", "solver: ", "10:00:00 "])
def test_a_plug_in_may_expect_what_looks_like_a_prefix(start, monkeypatch):
    def read(text):
        return [Run(benchmark="x", values=value("t", first(rf"^{start}took (\d+)", text), "s"))]

    monkeypatch.setattr(detection, "file_formats", lambda: {"x": Format(("took",), read)})
    (run,) = find_runs(f"{start}began\n{start}took 7\n")
    assert [one.value for one in run.values] == [7]


@pytest.mark.parametrize("indent", INDENTS)
def test_a_tools_numbered_list_is_no_ranks_label(indent):
    text = output("gromacs.log").replace("  0:  rest\n", "  0:  Protein\n  1:  SOL\n")
    assert [run.ranks for run in find_runs("".join(prefixed(text, indent)))] == [2]
