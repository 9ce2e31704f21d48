"""A history as Markdown, for a pull request or a job's summary."""

import pandas as pd

from chpce_lab.analysis.history import text
from chpce_lab.analysis.table.formats import bullets, escaped
from chpce_lab.analysis.table.wording import counted

# GitHub takes 65,536 characters in a comment.
_MOST_CHARACTERS = 50_000


def to_markdown(
    table: pd.DataFrame,
    gate_failures: list[str] | None = None,
    all_metrics: bool = False,
    all_results: bool = False,
) -> str:
    """Return the gate's result, the steps, and folded away, a table for each row."""
    blocks = []
    if gate_failures is not None:
        blocks += [f"**Gate {'failed' if gate_failures else 'passed'}.**", bullets(gate_failures)]
    sentences = text.opening_sentences(table)
    blocks += [*map(escaped, sentences[:1]), bullets(sentences[1:])]
    if warnings := [w for w in table.attrs.get("warnings", []) if w not in (gate_failures or ())]:
        blocks += ["**Warnings**", bullets(warnings)]
    sections = sorted(
        text.sections(table, all_metrics, all_results),
        key=lambda section: not any(step for *_, step, _ in section[1]),
    )
    grids, size = list[str](), 0
    for title, lines in sections:
        rule = ["---"] * len(text.HEADINGS)
        cells = [text.HEADINGS, rule, *(map(escaped, line) for line in lines)]
        grid = "\n".join(f"| {' | '.join(line)} |" for line in cells)
        if (size := size + len(grid) + len(title)) > _MOST_CHARACTERS and not all_results:
            left = counted(len(sections) - len(grids), "more row")
            grids.append(f"Not shown: {left}. `chpce history` shows all.")
            break
        grids.append(f"**{escaped(title)}**\n\n{grid}")
    if grids:
        blocks += ["<details><summary>The results</summary>", *grids, text.METHOD, "</details>"]
    return "\n\n".join(filter(None, blocks))
