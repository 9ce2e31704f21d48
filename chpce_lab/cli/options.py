"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_STORE = Path("results")

StoreFolder = Annotated[Path, Option("--store", metavar="DIR", help="The folder of results.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
