"""Whether a launcher can really start ranks on this node."""

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Launcher
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables


def check_launcher(launcher: Launcher) -> None:
    """Start two processes with it. Raises Unavailable where that fails."""
    finished = run_process(
        [*launcher.command(2, None), "/bin/echo", "started"],
        variables=launcher.launch_variables(user_variables()),
    )
    if not finished.ok or finished.text.split().count("started") != 2:
        raise Unavailable(
            f"it cannot start 2 ranks: {finished.complaint or 'it printed nothing'}",
            f"Try `{launcher.path} -n 2 hostname` on the node, and fix that installation.",
        )
