"""The verdict table in a terminal."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.cells import cells, legend, mixes_designs
from chpce_lab.analysis.table.sentences import design_sentences, opening_sentences
from chpce_lab.analysis.table.sizes import readable_rows
from chpce_lab.analysis.table.wording import Row
from chpce_lab.store import open_store

_COLOURS = {"slower": "red", "faster": "cyan", "equivalent": "green", "undecided": "yellow"}
_HEADINGS = ("base", "value", "n", "overhead (95% interval)", "verdict")
# The columns are laid out for the usual cells, if space is short. Longer ones push the line out.
_USUAL_ESTIMATE, _USUAL_VERDICT = len("+10.0% (-10.0% to +30.0%)"), len("undecided ~100")
_NARROWEST_NAMES = 7
_KEPT_TOGETHER = re.compile(r"\S+ times as \w+|\w+, not confirmed|=\d+ [kKMG]?i?B\b")


def add_suspects(table: pd.DataFrame, *stores: Path) -> None:
    """Replace the attr `slower_rows` by `suspects`, which has the lines under each such row."""
    rows, table.attrs["suspects"] = table.attrs.pop("slower_rows", {}), {}
    if rows and stores:
        # The kinds of cause take a while to load.
        from chpce_lab.diagnosis.suspect_lines import suspect_lines

        opened = [open_store(path) for path in stores]
        table.attrs["suspects"] = suspect_lines(rows, before=opened[-1], after=opened[0])


def print_verdicts(table: pd.DataFrame, console: Console, *, all_metrics: bool = False) -> None:
    """Print a table from `compare`: its sentences, its rows, the method and the warnings."""

    def paragraph(text: str, style: str = "", indent: str = "") -> Text:
        # Text, unlike str, is never read as markup: names come from the user.
        return Text(_wrapped(text, console.width, hanging=indent), style=style)

    sentences = table.attrs.get("sentences") or opening_sentences(table)
    for block, style in ((sentences, "bold"), (wording.env_meanings(table), "")):
        if block:
            console.print(
                Text("\n").join(paragraph(text, style, "  ") for text in block), end="\n\n"
            )
    shown, hidden = wording.shown_rows(table, all_metrics)
    mixed = mixes_designs(table)
    if len(shown):
        console.print(Text("\n").join(_lines(shown, console.width, mixed)), end="\n\n")
    notes = [*legend(shown.to_dict("records"), mixed), wording.about_suspects(table), hidden]
    for note in filter(None, [*notes, table.attrs.get("method")]):
        console.print(paragraph(note, "dim"))
    facts = [*design_sentences(table), *table.attrs.get("programs", [])]
    for fact in filter(None, [*facts, table.attrs.get("noise_floor")]):
        console.print(paragraph(fact))
    for warning in table.attrs.get("warnings", []):
        text = paragraph(f"Warning: {warning}")
        text.stylize("bold yellow", 0, len("Warning:"))
        console.print(text)
    for advice in table.attrs.get("go_on", []):
        # Not broken into lines, so that its command can be copied.
        console.print(Text(advice), soft_wrap=True)


def _wrapped(text: str, width: int, indent: str = "", hanging: str = "") -> str:
    """Break text into lines, but not within a verdict, a factor or a size."""
    joined = _KEPT_TOGETHER.sub(lambda found: found[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(
        joined, width, initial_indent=indent, subsequent_indent=hanging, break_on_hyphens=False
    )
    return "\n".join(lines).replace("\0", " ")


def _lines(shown: pd.DataFrame, width: int, mixed: bool) -> Iterator[Text]:
    """Group the rows under a title per metric, to leave the width to the numbers.

    A Rich table has no cell that spans columns, and would cut digits in a narrow terminal.
    """
    rows = readable_rows(shown)
    texts = [cells(row, shown.attrs.get("summary", "median"), mixed) for row in rows]
    *widths, estimates, verdicts = (max(map(len, c)) for c in zip(_HEADINGS, *texts, strict=True))
    room = width - sum(widths) - len(_HEADINGS)
    in_name, in_title = wording.telling_dimensions(shown), []
    if max(cell_len(_name(row, in_name)) for row in rows) > room - estimates - verdicts:
        in_name, in_title = in_name[:1], in_name[1:]
    names = [_name(row, in_name) for row in rows]
    spare = room - estimates - verdicts - max(map(cell_len, names))
    if spare < 0:
        estimates, verdicts = min(estimates, _USUAL_ESTIMATE), min(verdicts, _USUAL_VERDICT)
        columns = list(zip(*texts, strict=True))
        usual = (sorted(map(len, column))[len(rows) * 9 // 10] for column in columns)
        widths = list(map(max, usual, map(len, _HEADINGS[: len(widths)])))
        room = width - sum(widths) - len(_HEADINGS)
    most = max(room - estimates - verdicts, _NARROWEST_NAMES)
    # A name that is too long gets a line of its own.
    name_width = max((size for size in map(cell_len, names) if size <= most), default=2)
    gap = " " * (2 if spare >= len(_HEADINGS) else 1)

    def line(name: str, own: Sequence[str]) -> str:
        *numbers, estimate, verdict = own
        start = gap.join([*map(str.rjust, numbers, widths), ""])
        # A long number takes its room from the name's padding, so that the rest stays in line.
        excess = len(start) - sum(widths) - len(widths) * len(gap)
        start = set_cell_size(name, max(name_width - excess, cell_len(name))) + gap + start
        for rest in (estimate.ljust(estimates) + gap + verdict, f"{estimate} {verdict}"):
            if cell_len(start + rest) <= width:
                return start + rest
        if cell_len(start + estimate) > width:
            start = f"{start.rstrip()}\n{' ' * max(width - len(estimate), 0)}"
        indent = min(cell_len(start) + estimates + len(gap), width - len(verdict))
        return f"{start}{estimate}".rstrip() + f"\n{' ' * indent}{verdict}"

    sections: dict[str, list[Text]] = {}
    suspects = shown.attrs.get("suspects")
    for row, original, name, own in zip(rows, shown.to_dict("records"), names, texts, strict=True):
        title = _wrapped(_title(row, in_title), width, hanging="    ")
        section = sections.setdefault(title, [])
        fits = cell_len(name) <= name_width
        section += [] if fits else [Text(_wrapped(name.strip(), width, "  ", "  "))]
        section.append(Text(line(name if fits else "", own)))
        style = _COLOURS[row["verdict"]] + (" bold" if row["confirmed"] else "")
        section[-1].stylize(style, -len(own[-1]))
        remarks = phrases.remarks(row)
        remarks += suspects.get(wording.row_key(original), ()) if suspects else ()
        section += [Text(_wrapped(text, width, " " * 4, " " * 6)) for text in remarks]

    yield Text.assemble((line("", _HEADINGS), "bold"))
    for title, section in sections.items():
        name, bracket, facts = title.rpartition("(")
        yield Text.assemble((name, "bold"), (bracket + facts, "dim"))
        yield from section


def _name(row: Row, dims: list[str]) -> str:
    return f"  {wording.describe(row, dims)}"


def _title(row: Row, dims: list[str]) -> str:
    facts = ", ".join(filter(None, [wording.label(row["units"]), f"{row['better']} is better"]))
    return f"{wording.describe(row, ['benchmark', 'variant', 'metric', *dims])} ({facts})"
