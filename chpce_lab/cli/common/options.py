"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from chpce_lab.paths import expanded

DEFAULT_STORE = Path("results")

# A shell leaves the ~ of --store=~/results as it is.
StoreFolder = Annotated[
    Path, Option("--store", metavar="DIR", help="The folder of results.", callback=expanded)
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_messages(verbosity: int) -> int:
    if verbosity:
        from chpce_lab.logs import show_messages

        show_messages(verbosity)
    return verbosity


Verbose = Annotated[
    int,
    Option(
        "--verbose",
        "-v",
        count=True,
        show_default=False,
        metavar="",
        callback=_show_messages,
        help="Say what is decided. -vv also shows the exact commands.",
    ),
]
