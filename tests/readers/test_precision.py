import random
from decimal import Decimal

import pytest

from chpce_lab.benchmarks.command import Command, CommandParameters
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.precision import step_of
from support.outputs import OUTPUTS, output

FIO = """job: (g=0): rw=randread, bs=(R) 4096B-4096B, (W) 4096B-4096B, ioengine=psync, iodepth=1
fio-3.33
Starting 1 process

job: (groupid=0, jobs=1): err= 0: pid=77: Mon Jan  6 10:00:00 2025
  read: IOPS=10.0k, BW=39.2MiB/s (41.1MB/s)(2354MiB/60001msec)
     issued rwts: total=602700,0,0,0 short=0,0,0,0 dropped=0,0,0,0

Run status group 0 (all jobs):
"""
NAMD = """Info: NAMD 3.0 for Linux-x86_64-multicore
Info: TIMESTEP               2
Info: Benchmark time: 8 CPUs 0.41 s/step 2.39583 days/ns 500 MB memory
WallClock: 300.5  CPUTime: 299.1  Memory: 500 MB
"""


def lammps(performance):
    return (
        "LAMMPS (2 Aug 2023)\nLoop time of 4412.34 on 1 procs for 100 steps with 500 atoms\n\n"
        f"Performance: {performance}\nTotal wall time: 1:13:33\n"
    )


def found(text, metric, **keys):
    (run,) = find_runs(text)
    (one,) = (v for v in run.values if v.metric == metric and v.keys == keys)
    return one


def test_a_step_is_the_last_digit_in_any_format():
    rng = random.Random(0)
    for _ in range(2000):
        number = rng.choice([-1, 1]) * 10 ** rng.uniform(-12, 12)
        text = f"{number:{rng.choice(['', '#', '20'])}.{rng.randrange(9)}{rng.choice('feEg')}}"
        assert step_of(text) == pytest.approx(10.0 ** Decimal(text).as_tuple().exponent, abs=0)


@pytest.mark.parametrize("path", sorted(OUTPUTS.iterdir()), ids=lambda path: path.name)
def test_every_reader_gives_steps_and_derives_within_them(path):
    values = [one for run in find_runs(path.read_text()) for one in run.values]
    assert values
    assert all(one.step > 0 for one in values)
    assert all(one.best == pytest.approx(one.value, rel=0.08) for one in values)


SLOW = lammps("0.000 ns/day, 122565.000 hours/ns, 0.023 timesteps/s, 0.011 katom-step/s")
FAST = lammps("8123.456 ns/day, 0.003 hours/ns, 0.023 timesteps/s")
GROMACS = output("gromacs.log").replace("31.144        0.771", "0.019     1244.444")


@pytest.mark.parametrize(
    ("text", "metric", "keys", "printed", "true"),
    [
        (SLOW, "ns_per_day", {}, 0, 24 / 122565),
        (SLOW, "steps_per_second", {}, 0.023, 100 / 4412.34),
        (SLOW, "atom_steps_per_second", {}, 0.011, 50 / 4412.34),
        (FAST, "hours_per_ns", {}, 0.003, 24 / 8123.456),
        (GROMACS, "ns_per_day", {}, 0.019, 24 / 1244.444),
        (NAMD, "step_time", {}, 0.41, 0.414),
        (output("hpl.out"), "time", {}, 0.07, 0.14454 / 2.0143),
        (output("hpl.out"), "gflops", {}, 2.0143, 2.0143),
        (output("osu_mbw_mr.out"), "bandwidth", {"size": 16}, 4.31, 16 * 0.26915017),
        (output("imb.out"), "max_latency", {"size": 64}, 0.7, 128 / 183.59),
        (FIO, "read_iops", {}, 10000, 602700 / 60.001),
        (FIO, "read_bandwidth", {}, 39.2 * 1024, 4 * 602700 / 60.001),
    ],
    ids=lambda part: part if isinstance(part, str) and len(part) < 30 else "",
)
def test_a_figure_comes_from_the_most_precise_one(text, metric, keys, printed, true):
    one = found(text, metric, **keys)
    assert one.value == pytest.approx(printed)
    assert one.best == pytest.approx(true, rel=1e-5)
    assert one.step < 1e-4 * true


def test_a_derivation_that_contradicts_the_printed_figure_is_ignored():
    one = found(lammps("0.020 ns/day, 600.000 hours/ns"), "ns_per_day")
    assert (one.best, one.step) == (0.02, 0.001)


@pytest.mark.parametrize(
    ("text", "rule", "step"),
    [("2", {}, 1), ("1.50D+02", {}, 1), ("0.020", {}, 0.001), ("12", {"step": 0}, 0)],
)
def test_a_users_metric_has_a_step(text, rule, step):
    metrics = {"t": {"regex": r"t (\S+)", "better": "lower", **rule}}
    parameters = CommandParameters(command="true", metrics=metrics)
    assert Command(parameters).read({"stdout": f"t {text}"}).values[0].step == step
    assert ("step" in parameters.stored()["metrics"]["t"]) == bool(rule)
