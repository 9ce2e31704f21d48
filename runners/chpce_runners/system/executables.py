"""Finding a program on the node."""

import os
import shutil
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.system.variables import user_variables


def find_on_node(name: str, folder: str | None = None) -> Path | None:
    """Return a program by its name on PATH, or by its path, which may start in `folder`."""
    found = shutil.which(_full_name(name, folder), path=user_variables()["PATH"])
    return Path(found).absolute() if found else None


def require_on_node(executable: str, folder: str | None, remedy: str) -> Path:
    """Return a program as `find_on_node` does, or raise Unavailable."""
    if found := find_on_node(executable, folder):
        return found
    if os.sep in executable and Path(_full_name(executable, folder)).is_file():
        raise Unavailable(f"{executable} is not executable", f"Run `chmod +x {executable}`.")
    raise Unavailable(f"{executable} is not found", remedy)


def _full_name(name: str, folder: str | None) -> str:
    name = os.path.expanduser(name)  # noqa: PTH111 (a Path would drop the leading ./)
    return str(Path(folder, name)) if folder and os.sep in name else name
