"""What a library is for, as far as its name tells."""

import re
from pathlib import PurePosixPath

from chpce_lab.diagnosis.observation import File

ALLOCATOR, BLAS, LIBC, MPI = "allocator", "BLAS", "C library", "MPI"

_ROLES = {
    BLAS: r"lib(\w*blas\w*|blis\w*|mkl_rt|atlas|armpl\w*)\b",
    "LAPACK": r"lib(lapack|flame)\b",
    "FFT library": r"libfftw",
    ALLOCATOR: r"lib(\w*malloc\w*|hoard|efence|duma|[al]san)\b",
    LIBC: r"(libc|ld-musl-\w+)\.(so|musl)|libc-2",
    "math library": r"lib(m|mvec|openlibm|imf|alm)[.-]",
    MPI: r"libmpi(ch)?\.so",
    "OpenMP runtime": r"lib(gomp|i?omp5?)\b",
}
# What the path of a build says about it, where all builds have one name.
_BUILDS = {
    r"openblas": "OpenBLAS",
    r"blis": "BLIS",
    r"mkl": "MKL",
    r"atlas": "ATLAS",
    r"/(blas|lapack)/lib\w+\.so|netlib": "the reference {role}",
    r"musl": "musl",
}
# The reference BLAS has about 0.5 MiB, and a library with tuned kernels several.
_LEAST_TUNED_BLAS = 2**20


def name_of(file: File) -> str:
    """Return the name by which programs ask for a library."""
    return file.soname or PurePosixPath(file.path).name


def role_of(name: str) -> str:
    """Return a library's role, such as `BLAS`; empty text if it is not known."""
    return next((role for role, pattern in _ROLES.items() if re.match(pattern, name)), "")


def described(file: File) -> str:
    """Return a library's path, and which build of it that is if that can be told."""
    role = role_of(name_of(file))
    signs = " ".join([file.path, *(name for name in file.needs if role_of(name) == BLAS)])
    builds = (build for pattern, build in _BUILDS.items() if re.search(pattern, signs))
    build = next(builds, "").format(role=role) if role else ""
    is_alone = not any(role_of(name) == BLAS for name in file.needs)
    if name_of(file) == "libblas.so.3" and is_alone and 0 < (file.size or 0) < _LEAST_TUNED_BLAS:
        build = build or "the reference BLAS"
    return f"{build} ({file.path})" if build else file.path


def told_apart(first: File, second: File) -> tuple[str, str]:
    """Describe two files whose contents differ, with their hashes if nothing else differs."""
    if described(first) != described(second):
        return described(first), described(second)
    return f"{first.path}, build {first.digest[-8:]}", f"{second.path}, build {second.digest[-8:]}"
