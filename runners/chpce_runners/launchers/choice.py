"""Building with the MPI implementation that an environment names."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Launcher
from chpce_runners.launchers.discovery import find_launcher
from chpce_runners.launchers.registry import LAUNCHERS
from chpce_runners.launchers.srun import Srun
from chpce_runners.system.cache import cached, digest
from chpce_runners.system.variables import user_variables

_WRAPPERS = (
    *("mpicc", "mpicxx", "mpic++", "mpifort", "mpif90", "mpif77"),
    # Intel MPI's first ones look for these in their own folder.
    *("mpigcc", "mpigxx", "mpifc", "mpiicc", "mpiicx", "mpiicpc", "mpiicpx", "mpiifort", "mpiifx"),
)


@contextmanager
def using_mpi(choice: str | None) -> Iterator[None]:
    """Put an MPI's compiler wrappers first, for a while."""
    if not choice:
        yield
        return
    compiler = _find_compiler(choice)

    def link(folder: Path) -> None:
        # Not its whole folder, which may be /usr/bin. Debian's names end like mpicc.mpich.
        for name in _WRAPPERS:
            if (wrapper := compiler.with_name(name + compiler.suffix)).exists():
                (folder / name).symlink_to(wrapper)

    wrappers = cached("mpi", digest(str(compiler), _WRAPPERS), link)
    before = dict(os.environ)
    os.environ["MPICC"] = shlex.quote(str(compiler))
    os.environ["PATH"] = os.pathsep.join([str(wrappers), before.get("PATH", os.defpath)])
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def check_choice(choice: str, program: str, launcher: Launcher) -> None:
    """Refuse a program that is linked against another MPI than the chosen one."""
    actual = launcher.library if isinstance(launcher, Srun) else launcher
    wanted = _launcher_beside(_find_compiler(choice))
    # Without an mpiexec, srun knows the library's kind but not its version.
    if actual and not actual.path and isinstance(wanted, type(actual)):
        return
    if wanted and str(wanted) != str(actual) and not isinstance(actual, _named(choice)):
        raise Unavailable(
            f"{program} uses {actual}, and `mpi:` asks for {wanted}",
            "Only a bundled program, or one with `build:`, is built for each MPI.",
        )


def _named(choice: str) -> tuple[type[Launcher], ...]:
    return (LAUNCHERS[choice],) if choice in LAUNCHERS else ()


def _find_compiler(choice: str) -> Path:
    if choice not in LAUNCHERS:
        if found := shutil.which(os.path.expanduser(choice)):  # noqa: PTH111
            return Path(found)
        raise Unavailable(f"{choice} is not found", "Give `mpi:` the path of mpicc on the node.")
    derived = []
    for folder in user_variables()["PATH"].split(os.pathsep):
        for name in (f"mpicc.{choice}", "mpicc"):
            found = shutil.which(name, path=folder)
            if found and isinstance(launcher := _launcher_beside(Path(found)), _named(choice)):
                if type(launcher) is LAUNCHERS[choice]:
                    return Path(found).absolute()
                derived.append(Path(found).absolute())
    if derived:  # Such as MVAPICH for `mpich`.
        return derived[0]
    raise Unavailable(
        f"no mpicc of {LAUNCHERS[choice].title} is found",
        "Install it with its development files, or give `mpi:` the path of its mpicc.",
    )


def _launcher_beside(compiler: Path) -> Launcher | None:
    try:
        return find_launcher(compiler, str(compiler.with_name("mpiexec" + compiler.suffix)))
    except Unavailable:
        return None
