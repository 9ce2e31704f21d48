"""What the planted cases are made of: programs, wrappers, images and control groups."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

from support import require
from support.images import make_root

_SOURCES = Path(__file__).parent
_BUILDS = {
    "kernels": ["cc", "-fopenmp"],
    "dgemm": ["cc", "-Wl,--no-as-needed", "-l:libblas.so.3"],
    "pingpong": ["mpicc.openmpi"],
    "restrict": ["cc"],
    "allocator": ["cc", "-shared", "-fPIC"],
}
HARMLESS = 30
# No workload here reads these. Many have names that a ranking takes for suspects.
_VARIABLES = {
    "MKL_CBWR": "AUTO",
    "MKL_DEBUG_CPU_TYPE": "5",
    "KMP_BLOCKTIME": "0",
    "OMP_DISPLAY_ENV": "false",
    "OMP_CANCELLATION": "false",
    "OMP_DEFAULT_DEVICE": "0",
    "OPENBLAS_VERBOSE": "0",
    "MALLOC_ARENA_TEST": "8",
    "NCCL_DEBUG": "WARN",
    "I_MPI_FABRICS": "shm",
    "MPICH_ASYNC_PROGRESS": "0",
    "CUDA_CACHE_DISABLE": "1",
    "JULIA_NUM_THREADS": "1",
    "JAVA_OPTS": "-Xint",
    "HDF5_USE_FILE_LOCKING": "FALSE",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "GOMAXPROCS": "1",
    "RUST_BACKTRACE": "1",
    "PAGER": "more",
    "EDITOR": "ed",
    "LESS": "-R",
    "NO_COLOR": "1",
    "CC": "gcc",
    "FC": "gfortran",
    **{f"SITE_{name}": name.lower() for name in ("NAME", "QUEUE", "DEBUG", "CACHE", "TRACE")},
    **{f"MODULE_{name}_ROOT": f"/opt/{name.lower()}" for name in ("FFTW", "HDF5", "PETSC", "R")},
}
_LIMITS = {"msgqueue": 409600, "sigpending": 4096, "locks": 4096, "rttime": 10**9}


def harmless_variables(seed, count=HARMLESS):
    return dict(random.Random(seed).sample(sorted(_VARIABLES.items()), count))


def names_harmless_variable(cause):
    return not _VARIABLES.keys().isdisjoint(re.findall(r"\w+", cause))


def _run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


class Site:
    """Builds each thing when a case first asks for it. `case` seeds the harmless differences."""

    def __init__(self, folder, runtimes, closing):
        self.folder, self.runtimes, self._closing = folder, runtimes, closing
        self.case = ""

    def program(self, name):
        path = self.folder / name
        if not path.exists():
            require(_BUILDS[name][0])
            _run(*_BUILDS[name], "-O2", _SOURCES / f"{name}.c", "-o", path)
        return str(path)

    def wrapper(self, *lines, through=()):
        """Return an environment whose script hides these lines among harmless ones."""
        variables = harmless_variables(self.case, HARMLESS - len(_LIMITS) - 1)
        harmless = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        limits = [f"--{name}={value}" for name, value in _LIMITS.items()]
        script = [
            "#!/bin/sh -e",
            *harmless,
            *lines,
            'export LD_PRELOAD="libresolv.so.2${LD_PRELOAD:+:$LD_PRELOAD}"',
            f'exec {shlex.join(["prlimit", *limits, *through])} "$@"',
        ]
        path = self.folder / f"{self.case}.sh"
        path.write_text("\n".join(script) + "\n")
        path.chmod(0o755)
        return {"runtime": "command", "prefix": [str(path)]}

    def container(self, runtime, env=None, **settings):
        """Return a container of the node's own programs, with harmless variables."""
        variables = harmless_variables(self.case) | (env or {})
        return self.runtimes.entry(runtime, env=variables, **settings)

    def root(self, *programs):
        return make_root(tempfile.mkdtemp(dir=self.folder), ("sh", "echo", "cat", *programs))

    def image(self, runtime, root, env=None):
        """Return a container of an OCI image, whose ENV has the harmless variables."""
        require("umoci")
        layout, variables = self.folder / f"{self.case}.oci", harmless_variables(self.case)
        entries = [f"--config.env={n}={v}" for n, v in (variables | (env or {})).items()]
        _run("umoci", "init", "--layout", layout)
        _run("umoci", "new", "--image", f"{layout}:latest")
        _run("umoci", "insert", "--image", f"{layout}:latest", root, "/")
        _run("umoci", "config", "--image", f"{layout}:latest", *entries)
        return self.runtimes.entry(runtime, image=str(layout), programs="node")

    def sif(self, root):
        require("apptainer", "squashfuse")
        path, variables = self.folder / f"{self.case}.sif", os.environ | self.runtimes.variables
        _run("apptainer", "build", path, root, env=variables)
        return str(path)

    def seccomp_profile(self, call, rules):
        """Return a profile that compares one call's arguments with many values."""
        entries = [
            {
                "names": [call],
                "action": "SCMP_ACT_ERRNO",
                "args": [{"index": 1, "op": "SCMP_CMP_EQ", "value": 10**9 + number}],
            }
            for number in range(rules)
        ]
        path = self.folder / f"{self.case}.json"
        path.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": entries}))
        return path

    def quota_group(self, cores):
        """Return the file by which a process joins a new control group with a CPU quota."""
        top = Path("/sys/fs/cgroup")
        is_version_1 = (top / "cpu").is_dir()
        group = Path(tempfile.mkdtemp(prefix="planted-", dir=top / "cpu" if is_version_1 else top))
        self._closing.callback(group.rmdir)
        limit = group / ("cpu.cfs_quota_us" if is_version_1 else "cpu.max")
        limit.write_text(str(round(cores * 100_000)))
        return group / "cgroup.procs"

    @cached_property
    def reference_blas(self):
        """Debian's build of the reference BLAS, from the machine's package sources."""
        require("apt-get", "dpkg-deb")
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        _run("apt-get", "download", "libblas3", cwd=folder)
        _run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
        return next(folder.rglob("libblas.so.3"))

    def root_with_reference_blas(self):
        root = self.root(self.program("dgemm"))
        for library in root.rglob("libblas.so.3"):
            shutil.copy(self.reference_blas, library)
        for library in list(root.rglob("libopenblas*")):
            library.unlink()
        return root
