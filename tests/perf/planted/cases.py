"""The cases. Each makes a study whose environment `slow` has its causes, and 30 harmless ones.

A cause is a pattern for the `kind:cause` of the row that names it.
"""

import os
import platform
import random
import sys
from dataclasses import dataclass

from support import require

QUOTA, CPUS, BLAS = r".*quota.*", r"(affinity|cpus):.*", r".*libblas.*"
SECCOMP, TCP = r".*(seccomp|filter).*", r".*(transport|OMPI_MCA_btl).*"
THREADS, STARTUP = r"threads:.*|.*OMP_NUM_THREADS", "start-up:start-up"
_ELAPSED = {"elapsed": {"regex": r"elapsed (\S+)", "unit": "s", "better": "lower"}}
_RATE = {"rate": {"regex": r"rate (\S+)", "unit": "1/s", "better": "higher"}}
_OVER_TCP = {"OMPI_MCA_btl": "self,tcp"}


@dataclass(frozen=True)
class Case:
    study: object
    causes: tuple[str, ...]


CASES = {}


def case(*causes):
    def add(function):
        CASES[function.__name__.replace("_", "-")] = Case(function, causes)

    return add


def study(slow, command, metrics=None, threads=1, fast=None, **entry):
    entry |= {"command": command} | ({"metrics": metrics} if metrics else {})
    return {
        "baseline": "fast",
        "environments": {"fast": fast or {"runtime": "baremetal"}, "slow": slow},
        "benchmarks": [{"work": entry}],
        "threads": threads,
        "repeats": {"min": 6, "max": 20},
    }


def kernels(site, words):
    return [site.program("kernels"), *words.split()]


def mpi_study(site, slow):
    # The cases run in a network namespace that has only the loopback interface.
    loopback = {"OMPI_MCA_btl_tcp_if_include": "lo"}
    slow["env"] = slow.get("env", {}) | loopback
    fast = {"runtime": "baremetal", "env": loopback}
    return study(slow, [site.program("pingpong")], _ELAPSED, 2, fast, mpi=True)


@case(QUOTA)
def wrapper_quota(site):
    return study(site.wrapper(f"echo $$ > {site.quota_group(0.35)}"), kernels(site, "spin 9e7"))


@case(THREADS)
def wrapper_threads(site):
    slow = site.wrapper("export OMP_NUM_THREADS=1")
    return study(slow, kernels(site, "parallel 1.8e8"), threads=2)


@case(r".*allocator.*")
def wrapper_allocator(site):
    slow = site.wrapper(f"export LD_PRELOAD={site.program('allocator')}")
    return study(slow, kernels(site, "allocate 2e6"))


@case(rf"{BLAS}|.*LD_LIBRARY_PATH")
def wrapper_blas(site):
    slow = site.wrapper(f"export LD_LIBRARY_PATH={site.reference_blas.parent}")
    return study(slow, [site.program("dgemm")])


@case(r".*OPENBLAS_CORETYPE")
def wrapper_coretype(site):
    return study(site.wrapper("export OPENBLAS_CORETYPE=Prescott"), [site.program("dgemm")], _RATE)


@case(TCP)
def wrapper_tcp(site):
    return mpi_study(site, site.wrapper(*(f"export {n}={v}" for n, v in _OVER_TCP.items())))


@case(SECCOMP)
def wrapper_seccomp(site):
    slow = site.wrapper(through=[site.program("restrict"), "seccomp"])
    return study(slow, kernels(site, "calls 1e6 spin 4e7"))


@case(r".*huge.pages.*")
def wrapper_huge_pages(site):
    slow = site.wrapper(through=[site.program("restrict"), "thp"])
    return study(slow, kernels(site, "random 1e6"))


@case(r".*timer.slack.*")
def wrapper_timer_slack(site):
    slow = site.wrapper(through=[site.program("restrict"), "slack"])
    return study(slow, kernels(site, "poll 180"))


@case(r".*(nofile|open.files).*")
def wrapper_open_files(site):
    fast = {"runtime": "command", "prefix": ["prlimit", "--nofile=1024:"]}
    return study(site.wrapper("ulimit -Sn 20000"), kernels(site, "close 200"), fast=fast)


@case(r".*(tracer|traced|strace).*")
def wrapper_tracer(site):
    slow = site.wrapper(through=["strace", "-f", "-o", os.devnull])
    return study(slow, kernels(site, "few-calls 1.8e4"))


@case(r".*SOLVER_VERIFY")
def wrapper_unknown_variable(site):
    return study(site.wrapper("export SOLVER_VERIFY=1"), kernels(site, "solve 9e7"))


@case(r".*(PYTHONPYCACHEPREFIX|bytecode).*")
def wrapper_bytecode(site):
    slow = site.wrapper("export PYTHONPYCACHEPREFIX=/dev/null/bytecode")
    script = "import asyncio, decimal, json, unittest; sum(range(5_000_000))"
    return study(slow, [sys.executable, "-c", script])


@case(r"emulation:.*")
def wrapper_emulator(site):
    require(emulator := f"qemu-{platform.machine()}-static")
    return study(site.wrapper(through=[emulator]), kernels(site, "allocate 2e6"), _ELAPSED)


@case(STARTUP)
def wrapper_startup(site):
    return study(site.wrapper("sleep 0.2"), kernels(site, "spin 9e7"))


@case(QUOTA)
def podman_quota(site):
    slow = site.container("podman", args=["--cpus=0.35"])
    return study(slow, kernels(site, "spin 9e7"), _ELAPSED)


@case(CPUS)
def docker_cpuset(site):
    slow = site.container("docker", args=[f"--cpuset-cpus={min(os.sched_getaffinity(0))}"])
    return study(slow, kernels(site, "parallel 1.8e8"), _ELAPSED, threads=2) | {"binding": "none"}


@case(r".*shm.*")
def podman_shm(site):
    slow = site.container("podman", args=["--shm-size=1m"])
    return study(slow, kernels(site, "checkpoint 400 spin 7e7"), _ELAPSED)


@case(SECCOMP)
def docker_seccomp(site):
    profile = site.seccomp_profile("getpriority", 1200)
    slow = site.container("docker", args=[f"--security-opt=seccomp={profile}"])
    return study(slow, kernels(site, "calls 1.5e6"), _ELAPSED)


@case(TCP)
def chpce_tcp(site):
    return mpi_study(site, site.container("chpce", env=_OVER_TCP))


@case(BLAS)
def image_blas(site):
    return study(site.image("chpce", site.root_with_reference_blas()), [site.program("dgemm")])


@case(r".*MALLOC_PERTURB_")
def image_variable(site):
    slow = site.image("charliecloud", site.root(site.program("kernels")), {"MALLOC_PERTURB_": "1"})
    return study(slow, kernels(site, "buffers 1e5 spin 5e7"))


@case(r".*(filesystem|fuse|SIF).*")
def sif_squashfuse(site):
    root, words = site.root(site.program("kernels")), random.Random(0)
    (root / "opt/tables").mkdir(parents=True)
    for number in range(2000):
        (root / f"opt/tables/{number}").write_text(words.randbytes(4096).hex())
    fast = site.runtimes.entry("apptainer", image=str(root), programs="node")
    slow = site.container("apptainer", image=site.sif(root), programs="node", args=["--userns"])
    return study(slow, kernels(site, "tables 2000"), _ELAPSED, fast=fast)


@case(STARTUP)
def apptainer_startup(site):
    return study(site.container("apptainer"), kernels(site, "spin 9e7"))


@case(r".*SOLVER_VERIFY", r".*timer.slack.*")
def pair_adding_up(site):
    slow = site.wrapper("export SOLVER_VERIFY=1", through=[site.program("restrict"), "slack"])
    return study(slow, kernels(site, "solve 5e7 poll 100"))


@case(r".*MALLOC_MMAP_THRESHOLD_", r".*MALLOC_TOP_PAD_")
def pair_only_together(site):
    slow = site.wrapper("export MALLOC_MMAP_THRESHOLD_=4096 MALLOC_TOP_PAD_=0")
    return study(slow, kernels(site, "buffers 6e4 spin 6e7"))


@case(BLAS, QUOTA)
def pair_in_an_image(site):
    slow = site.image("chpce", site.root_with_reference_blas()) | {"cpu_limit": 0.6}
    return study(slow, [site.program("dgemm")], _RATE)


@case()
def none_wrapper(site):
    return study(site.wrapper(), kernels(site, "spin 9e7"))


@case()
def none_image(site):
    slow = site.image("chpce", site.root(site.program("kernels")))
    return study(slow, kernels(site, "allocate 2e6"), _ELAPSED)
