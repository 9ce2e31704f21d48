"""Synthetic stores shaped like whole campaigns, with the real tools' metrics."""

import itertools
import math
import random
import time
from dataclasses import asdict, replace

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.exchange.labels import PathPattern
from chpce_lab.store import open_store
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.stores import fill_store, make_cell, metric

NODE = {
    "host": "n1",
    "cpu": "Test CPU",
    "cores": [[0], [1], [2], [3]],
    "sockets": 1,
    "smt": 1,
    "caches": {"L1d": 32768, "L2": 2**20},
    "memory": 2**34,
    "kernel": "6.1",
}
# Each env's runtime, settings, and how many times slower than bare metal it is.
ENVS = {
    "baremetal": ("baremetal", {}, 1),
    "chpce": ("chpce", {}, 1),
    "vm": ("qemu", {"cpu": "max"}, 1.25),
    "vm-generic": ("qemu", {"cpu": "qemu64"}, 3),
    "docker-host": ("docker", {"network": "host"}, 1),
    "docker-bridge": ("docker", {"network": "bridge"}, 1.2),
    "docker-overlay": ("docker", {"network": "overlay"}, 2.4),
    **{
        f"pods-{count}-{affinity}": ("podman", {"containers": count, "affinity": affinity}, cost)
        for count in (1, 2, 4)
        for affinity, cost in (("any", 1 + 0.1 * count), ("cpumempin", 1 + 0.03 * count))
    },
}
USUAL = ("baremetal", "chpce", "vm")
_KEYS = {
    "size": (8, 1024, 65536, 2**20),
    "file_size": (2**23,),
    "record_size": (65536, 2**20),
}


def cells_of(tool, envs=USUAL, threads=(1,), arch="x86_64", name=None, metrics=None, **fields):
    """Return a registered tool's cells. Beyond 4 threads they are oversubscribed."""
    if metrics is None:
        kind = BENCHMARKS[tool]
        metrics = {n: asdict(m) for n, m in kind(kind.parameters_type()).metrics().items()}
    return [
        make_cell(
            env,
            name or tool,
            arch,
            count,
            tool=tool,
            metrics=metrics,
            runtime=ENVS[env][0],
            settings=ENVS[env][1],
            emulated=env.startswith("vm"),
            oversubscribed=count > 4,
            **fields,
        )
        for count in threads
        for env in envs
    ]


def values(cell, rep):
    """Every metric at every position, with its env's slowdown and half a percent of noise."""
    noise = random.Random(f"{cell.id}{rep}")
    keys = getattr(BENCHMARKS[cell.tool], "keys", ()) if cell.tool in BENCHMARKS else ()
    keys = [key for key in keys if key in _KEYS]
    tuning = 1 + abs(math.log2(cell.parameters.get("block", 128) / 128)) / 4
    found = []
    for name, spec in cell.metrics.items():
        for position in itertools.product(*(_KEYS[key] for key in keys)):
            cost = ENVS[cell.env][2] * tuning * noise.gauss(1, 0.005) / max(cell.threads, 1) ** 0.7
            size = 1 + math.prod(position) ** (1 / len(keys or [0])) / 5000
            value = size * cost if spec["better"] == "lower" else 10 * size / cost
            found.append([name, value, dict(zip(keys, position, strict=True))])
    return found


def full_store(path):
    """Paired results of many tools, with a second arch, holes, sweeps and failed trials."""
    networks = ("baremetal", "docker-host", "docker-bridge", "docker-overlay")
    pods = ("baremetal", *(env for env in ENVS if env.startswith("pods")))
    times = {name: metric("ms") for name in ("start", "teardown")}
    cells = [
        *cells_of("hpcc", threads=(1, 2, 4, 8), parameters={"n": 2000, "nb": 128}),
        *cells_of("hpcc", USUAL[:2], (1, 4), "ppc64le", parameters={"n": 2000, "nb": 128}),
        *cells_of("micro-stream", threads=(1, 2)),
        *cells_of("micro-io"),
        *cells_of("micro-p2p", networks, (2,)),
        *(replace(cell, ranks=4) for cell in cells_of("micro-alltoallv", pods, (4,))),
        *cells_of("startup", metrics=times | {"memory": metric("MB", headline=False)}),
        *cells_of("command", threads=(1, 2, 4), name="solver", metrics={"elapsed": metric()}),
        *cells_of("micro-dgemm", (*USUAL, "vm-generic"), name="models"),
    ]
    for block in (32, 64, 128, 256):
        cells += cells_of("micro-dgemm", parameters={"block": block}, swept=["block"])

    def with_a_hole(cell, rep):
        failing = (cell.benchmark, cell.env, cell.threads) == ("solver", "vm", 2)
        return None if failing else values(cell, rep)

    context = Context(node=NODE, runtime_version="1.0", min_rounds=14, max_rounds=14)
    return fill_store(path, cells, with_a_hole, 14, context, peak_gflops={"x86_64": 60_000})


def imported_store(path):
    """As old logs leave it: no study, rounds, nodes or threads, and uneven numbers of runs."""
    names = {"baremetal": "native", "vm": "kvm"}
    with Writer(path) as writer:
        for tool, runs in (("hpcc", 5), ("micro-p2p", 1)):
            for cell in cells_of(tool, tuple(names), (0,), "unknown"):
                bare = replace(cell, env=names[cell.env], runtime="", settings={}, emulated=False)
                for rep in range(runs + (runs > 1 and cell.env == "vm")):
                    trial = Trial(
                        id=f"{cell.id}{rep}", started=time.time(), values=values(cell, rep)
                    )
                    writer.add_trial(bare, Context(), trial, {"stdout": b""})
    return open_store(path)


def import_instrumented(path, logs):
    """Import perf's counts and TAU's profiles of two envs. `logs` is a folder to write them to."""
    for (env, slow), threads in itertools.product({"native": 1, "kvm": 2}.items(), (1, 2)):
        counts = {
            "instructions": 10**6,
            "cycles": 10**6 * threads,
            "L1-dcache-load-misses": 5000 * slow * threads,
            "LLC-load-misses": 100 * slow,
            "page-faults": 700 + slow + 10 * threads,
            "context-switches": 9,
            "cpu-migrations": 0,
        }
        lines = "".join(f"{count:>18}      {event}\n" for event, count in counts.items())
        folder = logs / env / str(threads)
        (folder / "tau").mkdir(parents=True)
        (folder / "stat.txt").write_text(
            f" Performance counter stats for './a':\n\n{lines}\n       1.0 seconds time elapsed\n"
        )
        for rank in range(threads):
            wait = 10**6 * slow * threads
            (folder / "tau" / f"profile.{rank}.0.0").write_text(
                "2 templated_functions_MULTI_TIME\n# Name Calls Subrs Excl Incl ProfileCalls #\n"
                f'"solve" 1 5 4000000 {4000000 + wait} 0 GROUP="TAU_USER"\n'
                f'"MPI_Allreduce()  " 5 0 {wait} {wait} 0 GROUP="MPI"\n0 aggregates\n'
            )
    report = import_paths([logs], path, ImportOptions(patterns=[PathPattern("{env}/{threads}/*")]))
    assert not report.skipped, report.skipped
    return open_store(path)


def empty_store(path):
    with Writer(path):
        pass
    return open_store(path)
