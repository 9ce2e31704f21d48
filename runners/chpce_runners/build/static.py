"""Building the small helper programs that start a trial's command."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from chpce_runners.build.toolchain import Native, compile_native, find_compilers
from chpce_runners.system.processes import run_process


def build_static(native: Native) -> str:
    """Return the program's path.

    Linked statically it starts sooner, and a trial's LD_PRELOAD does not reach it. Many sites
    lack the static C library, though.
    """
    static = _has_static_libc(find_compilers(mpi=False)[0])
    flags = (*native.flags, "-static") if static else native.flags
    return str(compile_native(replace(native, flags=flags)).path)


@cache
def _has_static_libc(compiler: tuple[str, ...]) -> bool:
    return Path(run_process([*compiler, "-print-file-name=libc.a"]).text).is_absolute()
