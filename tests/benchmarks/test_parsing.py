"""Each reader on its tool's own output, and on the ways in which a run goes wrong."""

import json

import pytest

import chpce_lab as lab
from chpce_lab.readers.detection import find_runs
from support.outputs import OUTPUTS, output


def values(run, metric):
    return [one.value for one in run.values if one.metric == metric]


@pytest.mark.parametrize(
    ("name", "benchmark", "threads", "query", "number", "unit"),
    [
        ("hpl.out", "hpl", 2, "metric == 'gflops'", 2.0143, "GFLOP/s"),
        ("hpccoutf.txt", "hpcc", 2, "metric == 'HPL_Tflops'", 0.00154611, "TFLOP/s"),
        ("stream.out", "stream", 2, "metric == 'triad'", 17674.2, "MB/s"),
        ("osu_latency.out", "osu-latency", 0, "size == 8", 0.47, "us"),
        ("osu_allreduce.out", "osu-allreduce", 0, "size == 4", 1.10, "us"),
        ("osu_mbw_mr.out", "osu-mbw-mr", 2, "size == 8 and unit == '1/s'", 6007071.45, "1/s"),
        ("iozone-aio.out", "iozone", 0, "metric == 'strided_read'", 65242, "KiB/s"),
        ("iozone-processes.out", "iozone", 2, "metric == 'read'", 221641.58, "KiB/s"),
        ("fio.json", "fio", 2, "metric == 'write_bandwidth'", 40615, "KiB/s"),
        ("fio.json", "fio", 2, "metric == 'read_latency'", 111604.508065, "ns"),
        ("interFoam.log", "openfoam", 2, "metric == 'execution_time'", 1.22, "s"),
        ("gromacs.log", "gromacs", 2, "metric == 'ns_per_day'", 31.144, "ns/day"),
        ("lammps.out", "lammps", 2, "metric == 'loop_time'", 1.76053, "s"),
        ("hpcg.txt", "hpcg", 2, "metric == 'spmv_gflops'", 0.0289303, "GFLOP/s"),
        ("imb.out", "imb-sendrecv", 2, "metric == 'bandwidth' and size == 8", 22.69, "MB/s"),
    ],
)
def test_real_output(name, benchmark, threads, query, number, unit):
    table = lab.read(OUTPUTS / name)
    assert list(table)[:6] == ["benchmark", "run", "metric", "value", "unit", "valid"]
    assert table["valid"].all()
    assert set(zip(table["benchmark"], table["run"], table["threads"], strict=True)) == {
        (benchmark, 0, threads)
    }
    assert table.query(query)[["value", "unit"]].iloc[0].tolist() == [number, unit]


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("hpl.out", "PASSED", "FAILED", "residual check failed"),
        ("hpccoutf.txt", "Success=1", "Success=0", "checks failed"),
        ("stream.out", "Solution Validates", "Failed Validation on array a[]", "validation failed"),
        ("interFoam.log", "\nEnd\n", "\n--> FOAM FATAL ERROR:\n", "solver stopped"),
        ("gromacs.log", "Started mdrun", "Received the TERM signal", "TERM signal"),
        ("fio.json", '"error" : 0', '"error" : 28', "error 28"),
        ("fio.json", '"jobs" : [', '"jobs" : [7, ', "not laid out"),
        ("iozone.out", "iozone test complete.", "", "cut short"),
        ("osu_latency.out", "0.62\n", "0.62\n*** JOB 7 CANCELLED AT noon ***\n", "CANCELLED"),
        ("osu_latency.out", "0.62\n", "0.6", "middle of a row"),
    ],
)
def test_a_failed_run_says_why_and_spares_its_neighbour(name, old, new, reason):
    good = output(name)
    assert old in good
    first, second = find_runs(good + good.replace(old, new))
    assert (first.problem, first.values) == ("", find_runs(good)[0].values)
    assert reason in second.problem


def test_minus_one_and_zero_are_missing():
    text = output("hpccoutf.txt").replace("StarSTREAM_Triad=42.7401", "StarSTREAM_Triad=-1")
    (run,) = find_runs(text.replace("HPL_Tflops=0.00154611", "HPL_Tflops=0"))
    assert values(run, "StarSTREAM_Triad") == values(run, "HPL_Tflops") == []
    assert values(run, "StarSTREAM_Copy")


@pytest.mark.parametrize("keep_command_line", [True, False])
def test_iozone_blanks_do_not_shift_the_columns(keep_command_line):
    lines = output("iozone-gaps.out").splitlines(keepends=True)
    row = next(line.split() for line in lines if line.split()[:2] == ["1024", "64"])
    (run,) = find_runs("".join(x for x in lines if keep_command_line or "Command" not in x))
    names = ["write", "rewrite", "random_read", "random_write", "strided_read"]
    assert {v.metric: v.value for v in run.values} == dict(
        zip(names, map(int, row[2:]), strict=True)
    )
    assert run.values[0].keys == {"file_size": 2**20, "record_size": 2**16}


def test_iozone_numbers_that_touch_are_parted():
    (run,) = find_runs("  kB  reclen   write rewrite    read\n  64  4  912345 1740222122748081\n")
    assert [one.value for one in run.values] == [912345, 17402221, 22748081]


def test_a_last_osu_table_that_stops_early_is_cut_short():
    text = output("osu_latency.out")
    whole, short = find_runs(text + text[: text.index("32  ")])
    assert not whole.problem
    assert "cut short" in short.problem


def test_fio_jobs_of_one_group_add_up_and_groups_are_runs():
    report = json.loads(output("fio.json"))
    (job,) = report["jobs"]
    later = {**job, "groupid": 1, "job options": {**job["job options"], "bs": "1m"}}
    together, alone = find_runs(json.dumps({**report, "jobs": [job, job, later]}))
    assert values(together, "read_bandwidth") == [2 * 38153]
    assert (together.parameters["block_size"], alone.parameters["block_size"]) == (4096, 2**20)


def test_namd_3_prints_the_reciprocal():
    (run,) = find_runs(
        "Info: NAMD 3.0 for Linux-x86_64-multicore-CUDA\n"
        "Pe 0 physical rank 0 binding to CUDA device 0 on node\n"
        "Info: Benchmark time: 4 CPUs 0.002 s/step 80 ns/day 0 MB memory\n"
        "WallClock: 9.5  CPUTime: 9.1  Memory: 0.0 MB\n"
    )
    assert (values(run, "days_per_ns"), run.parameters["device"]) == ([1 / 80], "gpu")


def test_lammps_stages_are_no_repeats():
    stage = "Per MPI rank memory\nLoop time of {} on 2 procs for 10 steps with 99 atoms\n"
    runs = find_runs("LAMMPS (2 Aug 2023)\n" + stage.format(1) + stage.format(2) + stage[:20])
    assert [(run.parameters.get("stage"), bool(run.problem)) for run in runs] == [
        (1, False),
        (2, False),
        (None, True),
    ]


def test_hpcg_may_call_itself_invalid():
    (run,) = find_runs("HPCG-Benchmark\nFinal Summary::HPCG result is=INVALID.\n")
    assert "INVALID" in run.problem


def test_lammps_wall_time_counts_once_for_a_script():
    stage = "Loop time of 1.5 on 1 procs for {} steps with 9 atoms\n"
    runs = find_runs("".join(map(stage.format, (5, 7, 0))) + "Total wall time: 1:02:03\n")
    times = [[(v.value, v.step) for v in run.values if v.metric == "wall_time"] for run in runs]
    assert times == [[], [(3723, 1)], []]
