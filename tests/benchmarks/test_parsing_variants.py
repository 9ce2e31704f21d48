"""Output under settings other than the usual ones."""

import re
import subprocess

import pytest

from chpce_lab.readers.detection import find_runs
from support import require
from support.outputs import output

PERF = (
    " Performance counter stats for './a.out':\n\n          1,234      cycles\n\n"
    "       0.500000000 seconds time elapsed\n"
)


def by_metric(run):
    return {one.metric: one.value for one in run.values}


def fio(folder, *options):
    require("fio")
    command = ["fio", "--name=a", "--size=256k", "--rw=randrw", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("reporting", [[], ["--group_reporting"]])
def test_fio_text_says_what_its_json_does(reporting, tmp_path):
    options = ["--numjobs=2", "--bs=16k", "--output-format=normal,json", *reporting]
    both = fio(tmp_path, *options)
    text = re.sub(r"(?ms)^\{\n.*^\}\n", "", both)
    (exact,), (rounded, again) = find_runs(both), find_runs(2 * text)
    assert by_metric(rounded) == by_metric(again) == pytest.approx(by_metric(exact), rel=0.02)
    assert (rounded.problem, rounded.threads) == ("", 2)
    settings = {"pattern": "randrw", "block_size": 16384, "engine": "psync", "depth": 1}
    assert rounded.parameters == settings
    for cut in range(text.index("(groupid") + 30, text.index("Run status"), 97):
        assert all("cut short" in run.problem for run in find_runs(text[:cut]))
    (absurd,) = find_runs(re.sub(r"IOPS=[\d.]+", "IOPS=1e999", text))
    assert absurd.problem


@pytest.mark.parametrize("form", ["json", "normal"])
def test_fio_status_reports_are_no_repeats(form, tmp_path):
    slowly = ["--time_based", "--runtime=2", "--rate_iops=50", "--status-interval=1"]
    text = fio(tmp_path, *slowly, f"--output-format={form}")
    assert text.count("fio version" if form == "json" else "Run status") > 1
    assert [run.problem for run in find_runs(text)] == [""]
    assert len(find_runs(2 * text)) == 2


def test_a_short_osu_table_says_that_it_may_be_cut():
    (short,) = find_runs(output("osu_latency.out"))
    (whole,) = find_runs(output("osu_latency.out") + "1048576                90.00\n")
    assert "cut short unless -m" in short.note
    assert not whole.note


def test_a_bare_iozone_table_that_stops_within_a_file_size_is_cut_short():
    rows = ["kB reclen write", "64 32 900", "64 64 910", "128 32 920", "128 64 930", "128 128 940"]
    (cut,), (whole,) = (find_runs("\n".join([*rows[:n], ""])) for n in (4, 6))
    assert "cut short" in cut.problem
    assert not whole.problem


def test_hpl_without_checks_is_whole():
    text = re.sub(r"(?m)^\|\|Ax-b.*\n", "", output("hpl.out"))
    (run,) = find_runs(text.replace("and passed residual checks", "without checking"))
    assert (run.problem, by_metric(run)["gflops"]) == ("", 2.0143)
    assert "not to check" in run.note


def test_stream_in_single_precision_is_another_problem():
    text = output("stream.out")
    double, single = find_runs(text + text.replace("uses 8 bytes", "uses 4 bytes"))
    assert single.parameters == {**double.parameters, "element_bytes": 4}


def test_namd_counts_the_steps_of_a_script():
    (run,) = find_runs(
        "Info: NAMD 2.14 for Linux-x86_64-multicore\nInfo: NUMBER OF STEPS 0\n"
        "TCL: Minimizing for 100 steps\nTCL: Running for 500 steps\nWallClock: 9.5  CPUTime: 9.1\n"
    )
    assert run.parameters["steps"] == 600


def test_perf_without_its_elapsed_time_is_cut_short():
    whole, cut = find_runs(PERF + PERF[: PERF.index("   0.5")])
    assert not whole.problem
    assert "cut short" in cut.problem


def test_one_sided_tests_keep_their_synchronization_apart():
    head = "# OSU MPI_Put Latency Test v5.8\n# Window creation: MPI_Win_allocate\n"
    table = "# Synchronization: MPI_Win_%s\n# Size          Latency (us)\n8      0.50\n"
    flush, fence = find_runs("".join(head + table % way for way in ("flush", "fence")))
    assert flush.benchmark == "osu-put-latency"
    assert fence.parameters == {**flush.parameters, "synchronization": "MPI_Win_fence"}
    assert flush.parameters["synchronization"] == "MPI_Win_flush"


def test_osu_headings_of_several_words():
    (full,) = find_runs(output("osu_iallreduce.out"))
    assert (full.problem, by_metric(full)) == ("", {"latency": 1.52, "communication_time": 0.61})
    title = "# OSU MPI Latency Test v7.4\n"
    (derived,) = find_runs(f"{title}# Size  Avg Latency(us)  Transmit Size\n4  0.90  2\n")
    assert (by_metric(derived), derived.parameters) == ({"latency": 0.9}, {"datatype": "derived"})
    (other,) = find_runs(f"{title}# bytes;time\n4;2.23\n")
    assert "layout" in other.problem
