"""Ordinary output that is easy to misread, by its kind."""

import json
import re
import subprocess

import pytest

import chpce_lab as lab
from chpce_lab.readers.detection import find_runs
from support import ROOT, reference_file, require
from support.outputs import output

MANIFEST = ROOT.parent / "shared" / "cases" / "logs" / "manifest.json"
# The others need options of an import, and are tested there.
CASES = [
    case
    for case in (json.loads(MANIFEST.read_text()) if MANIFEST.exists() else [])
    if not case["path"].startswith(("lammps-rounded", "osu-whole"))
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["path"])
def test_each_case_gives_its_values(case):
    table = lab.read(reference_file(f"cases/logs/{case['path']}"))
    valid = set(table.loc[table["valid"], "value"].round(6))
    assert valid >= set(case["expect"])
    assert not valid & set(case["reject"])


def results(text):
    return [(run.values, run.problem) for run in find_runs(text)]


def grep(pattern, text):
    return "".join(re.findall(rf"(?m)^.*(?:{pattern}).*\n", text))


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("gromacs.log", r"hour/ns|Performance:"),
        ("lammps.out", "Loop time|Total wall"),
        ("hpcg.txt", "HPCG result is"),
        ("iozone.out", r"reclen|^ +\d+ +\d+ +\d+|test complete"),
        ("hpl.out", r"^T/V +N|^WR"),
    ],
)
def test_runs_without_their_banners_stay_apart(name, pattern):
    excerpt = grep(pattern, output(name))
    (one,) = find_runs(excerpt)
    assert one.values
    assert not one.problem
    assert results(3 * excerpt) == 3 * [(one.values, "")]
    assert {str(run.parameters) for run in find_runs(3 * excerpt)} == {str(one.parameters)}


def test_osu_tables_under_one_title_stay_apart():
    text = output("osu_latency.out")
    assert results(text + text[text.index("# Size") :]) == 2 * results(text)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("stream.out", r"(?m)^(?:Copy|Scale|Add|Triad):.*\n"),
        ("osu_latency.out", r"(?m)^\d+ .*\n"),
        ("imb.out", r"(?m)^ +\d+ +\d+ .*\n"),
        ("interFoam.log", r"(?s)Starting time loop.*(?=\nEnd\n)"),
    ],
)
def test_runs_that_cannot_be_told_apart_are_invalid(name, rows):
    (run,) = find_runs(re.sub(rows, r"\g<0>\g<0>", output(name)))
    assert "several runs are mixed" in run.problem


def benchmark_line(processors, seconds):
    return f"Info: Benchmark time: {processors} CPUs {seconds} s/step {seconds} days/ns 1 MB\n"


def test_namd_runs_of_different_sizes_have_no_mean():
    (run,) = find_runs(benchmark_line(1, 0.5) + benchmark_line(2, 0.3) + "WallClock: 9.5  CPU\n")
    assert "mixed" in run.problem


def test_namd_leaves_out_the_minimizer():
    begun = "Info: NAMD 2.14 for Linux\nTCL: Minimizing for 500 steps\n" + benchmark_line(2, 0.9)
    running, end = "TCL: Running for 500 steps\n", "WallClock: 9.5  CPUTime: 9.1\n"
    (both,) = find_runs(begun + running + benchmark_line(2, 0.25) + end)
    assert {one.metric: one.value for one in both.values}["days_per_ns"] == 0.25
    (early,) = find_runs(begun + running + end)
    assert [one.metric for one in early.values] == ["wall_time"]
    assert "minimizing" in early.note


@pytest.mark.parametrize(
    ("name", "check"),
    [("stream.out", "Solution Validates"), ("hpl.out", "PASSED"), ("hpccoutf.txt", "Success=")],
)
def test_a_missing_check_is_unchecked(name, check):
    (run,) = find_runs(re.sub(rf".*{check}.*\n", "", output(name)))
    assert [(run.values, run.problem)] == results(output(name))
    assert "unchecked" in run.note


@pytest.mark.parametrize(
    "name", ["stream.out", "hpl.out", "osu_latency.out", "imb.out", "gromacs.log", "lammps.out"]
)
def test_an_unknown_layout_is_not_called_cut_short(name):
    (run,) = find_runs(re.sub(r"(\d\.\d+)( +|\n)", r"\1;\2", output(name)))
    assert "unknown layout" in run.problem


def test_stream_with_further_columns_is_not_misread():
    (run,) = find_runs(
        re.sub(r"(?m)^(Copy|Scale|Add|Triad):.*", r"\g<0> 1.5 2.5", output("stream.out"))
    )
    assert "unknown layout" in run.problem


@pytest.mark.parametrize(
    ("name", "rows"), [("osu_latency.out", r"\d+ "), ("imb.out", r" +(?:#bytes|\d+ +\d+) ")]
)
def test_a_table_may_be_drawn_with_pipes(name, rows):
    def drawn(row):
        return f"| {' | '.join(row[0].split())} |"

    assert results(re.sub(rf"(?m)^{rows}.*", drawn, output(name))) == results(output(name))


def test_osu_with_varied_windows_gives_a_run_for_each():
    """The text is synthetic, after the source of OSU 5 and 7."""
    runs = find_runs(
        "# OSU MPI Multiple Bandwidth / Message Rate Test v5.8\n"
        "# [ pairs: 2 ] [ window size: varied ]\n\n# Uni-directional Bandwidth (MB/sec)\n"
        "#      1      8\n4   2.00   16.00\n8   4.00   24.00\n\n# Message Rate Profile\n"
        "#      1      8\n4   500000.00   4000000.00\n8   500000.00   3000000.00\n"
    )
    assert [(r.parameters, r.ranks, r.problem, [v.value for v in r.values]) for r in runs] == [
        ({"window": 1}, 4, "", [2, 5e5, 4, 5e5]),
        ({"window": 8}, 4, "", [16, 4e6, 24, 3e6]),
    ]


def test_a_cancelled_job_says_whether_its_table_is_whole():
    cancelled = "1.5s: job.exception type=cancel severity=0\n" + output("osu_latency.out")
    (short,), (whole,) = find_runs(cancelled), find_runs(cancelled + "1048576      90.00\n")
    assert (short.whole, whole.whole, "cancelled" in whole.problem) == (False, True, True)


def printed(folder, *command):
    require(command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def test_fio_with_unified_reporting(tmp_path):
    job = ["--name=a", "--size=256k", "--rw=randrw", "--unified_rw_reporting=1"]
    both = printed(tmp_path, "fio", *job, "--output-format=normal,json")
    (exact,), (text,) = find_runs(both), find_runs(re.sub(r"(?ms)^\{\n.*^\}\n", "", both))
    expected = {one.metric: one.value for one in exact.values}
    assert {one.metric: one.value for one in text.values} == pytest.approx(expected, rel=0.02)
    assert "mixed_bandwidth" in expected


def test_iozone_in_diagnostic_mode_is_invalid(tmp_path):
    (run,) = find_runs(printed(tmp_path, "iozone", "-+d", "-s", "64k", "-r", "4k", "-i", "0"))
    assert "invalid in this mode" in run.problem


@pytest.mark.parametrize("separator", [",", ";", "/", ":", "::", "\t", " ; ", "@", "+", "|"])
@pytest.mark.parametrize("cgroups", [[""], ["docker/0a1b"], ["ctr/a", "ctr/b"]])
def test_perf_with_any_separator_and_cgroups(separator, cgroups):
    lines = [
        separator.join([*count, *filter(None, [cgroup]), "416721", "100.00", "", ""]) + "\n"
        for cgroup in cgroups
        for count in (("2.25", "msec", "task-clock"), ("51", "", "page-faults"))
    ]
    (run,) = find_runs("".join(lines))
    places = cgroups if cgroups[1:] else [None]
    assert not run.problem
    assert [(one.metric, one.value, one.keys.get("where")) for one in run.values] == [
        (*count, place) for place in places for count in (("task-clock", 2.25), ("page-faults", 51))
    ]
