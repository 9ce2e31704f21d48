"""The verdict table in a terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from chpce_lab.analysis.table import wording
from chpce_lab.analysis.table.wording import Row

_COLOURS = {"slower": "red", "faster": "cyan", "equivalent": "green", "undecided": "yellow"}
_HEADINGS = ("base", "value", "n", "overhead", "95% interval", "verdict")
_NARROWEST_NAMES = 11


def print_verdicts(table: pd.DataFrame, console: Console, *, all_metrics: bool = False) -> None:
    """Print a table from `compare`: headline and confirmed rows, the method and the warnings."""
    shown, hidden = wording.shown_rows(table, all_metrics)
    if len(shown):
        console.print(Text("\n").join(_lines(shown, console.width)))
        console.print()
    notes = [*wording.legend(shown.to_dict("records")), hidden, table.attrs.get("method")]
    # Text, unlike str, is never read as markup: names come from the user.
    for note in filter(None, notes):
        console.print(Text(note, style="dim"))
    for fact in filter(None, [*table.attrs.get("programs", []), table.attrs.get("noise_floor")]):
        console.print(Text(fact))
    for warning in table.attrs.get("warnings", []):
        console.print(Text.assemble(("Warning: ", "bold yellow"), warning))


def _lines(shown: pd.DataFrame, width: int) -> Iterator[Text]:
    """Group the rows under a title per metric, to leave the width to the numbers.

    A Rich table has no cell that spans columns, and would cut digits in a narrow terminal.
    """
    rows = shown.to_dict("records")
    cells = [wording.cells(row, shown.attrs.get("summary", "median")) for row in rows]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *cells, strict=True)]
    available = width - sum(widths) - len(widths)
    in_name, in_title = wording.telling_dimensions(shown), []
    if max(cell_len(_name(row, in_name)) for row in rows) > available:
        in_name, in_title = in_name[:1], in_name[1:]
    name_width = min(max(cell_len(_name(row, in_name)) for row in rows), available)
    if name_width == available < _NARROWEST_NAMES:
        # Too narrow for most names, so put every name on a line of its own.
        name_width = 0
    gap = " " * (2 if available - name_width >= len(widths) else 1)

    def line(name: str, texts: Sequence[str]) -> str:
        numbers = (text.rjust(w) for text, w in zip(texts[:-1], widths, strict=False))
        return gap.join([set_cell_size(name, name_width), *numbers, texts[-1]])

    sections: dict[tuple[str, str], list[Text]] = {}
    for row, texts in zip(rows, cells, strict=True):
        section = sections.setdefault(_title(row, in_title), [])
        name = _name(row, in_name)
        if cell_len(name) > name_width:
            section.append(Text(name))
            name = ""
        section.append(Text(line(name, texts)))
        style = _COLOURS[row["verdict"]] + (" bold" if row["confirmed"] else "")
        section[-1].stylize(style, -len(texts[-1]))

    yield Text.assemble((line("", _HEADINGS), "bold"))
    for (title, facts), section in sections.items():
        yield Text.assemble((title, "bold"), (f" ({facts})", "dim"))
        yield from section


def _name(row: Row, dims: list[str]) -> str:
    return f"  {wording.describe(row, dims)}"


def _title(row: Row, dims: list[str]) -> tuple[str, str]:
    facts = ", ".join(filter(None, [wording.label(row["units"]), f"{row['better']} is better"]))
    return wording.describe(row, ["benchmark", "variant", "metric", *dims]), facts
