"""The options that print a verdict table and apply the gate to it."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from chpce_lab.errors import LabError

if TYPE_CHECKING:
    import pandas as pd


class Gate(StrEnum):
    """What makes the command exit with 1."""

    SLOWER = "slower"
    UNDECIDED = "undecided"


class Summary(StrEnum):
    """How the baseline's and the environment's values are summarized."""

    MEDIAN = "median"
    IQR = "iqr"
    MEAN = "mean"


Summarized = Annotated[
    Summary, Option(help="How the absolute values are summarized. Verdicts do not change.")
]
AllMetrics = Annotated[
    bool, Option("--all-metrics", help="Show and require every row, not only the headline.")
]
FailOn = Annotated[
    Gate | None,
    Option(
        help="Exit with 1 on a confirmed slowdown past the margin (slower), or unless such a "
        "slowdown is ruled out (undecided). Missing or too few results fail both."
    ),
]
RowsAsJson = Annotated[bool, Option("--json", help="Print every row as JSON.")]
AsMarkdown = Annotated[bool, Option("--markdown", help="Print Markdown.")]


@dataclass(frozen=True)
class VerdictOutput:
    """How the user wants a verdict table printed, and which gate applies."""

    as_json: bool
    as_markdown: bool
    all_metrics: bool
    fail_on: Gate | None

    def __post_init__(self) -> None:
        if self.as_json and self.as_markdown:
            raise LabError("--json and --markdown both write to standard output. Choose one.")

    def show(self, table: "pd.DataFrame", *stores: Path) -> bool:
        """Print a table from `compare` and the gate's result. Return False if the gate failed.

        `stores` are its results and any that they were compared against, which have the suspects.
        """
        from rich.console import Console
        from rich.text import Text

        from chpce_lab import analysis
        from chpce_lab.cli.common.verdicts import add_suspects, print_verdicts

        add_suspects(table, *stores)
        failures = None
        if self.fail_on:
            failures = analysis.gate(table, self.fail_on.value, all_metrics=self.all_metrics)
        gate_warnings = table.attrs.get("gate_warnings", []) if self.fail_on else []
        console, errors = Console(), Console(stderr=True)
        if self.as_json:
            print(analysis.to_json(table, failures), flush=True)
        elif self.as_markdown:
            print(analysis.to_markdown(table, failures, all_metrics=self.all_metrics), flush=True)
        else:
            shown = table.copy(deep=False)
            warnings = table.attrs.get("warnings", [])
            shown.attrs["warnings"] = [text for text in warnings if text not in gate_warnings]
            print_verdicts(shown, console, all_metrics=self.all_metrics)
        passed_on_screen = failures == [] and not (self.as_json or self.as_markdown)
        if passed_on_screen:
            console.print("Gate passed.", style="bold green")
        for failure in failures or []:
            errors.print(Text.assemble(("Gate failed. ", "bold red"), failure))
        for warning in gate_warnings:
            text = Text.assemble(("Gate warning: ", "bold yellow"), warning)
            (console if passed_on_screen else errors).print(text)
        return not failures
