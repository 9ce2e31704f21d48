"""The tab on causes: what `why` has found, or else the suspects and how to test them."""

import shlex
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from chpce_lab import plots
from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.phrases import share_text
from chpce_lab.analysis.table.wording import some_of
from chpce_lab.errors import SelectionError
from chpce_lab.explorer import copied_code, markup
from chpce_lab.explorer.picture import Picture
from chpce_lab.explorer.places import locate
from chpce_lab.explorer.ranking import costliest
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.report.content.causes import GAP
from chpce_lab.shipped import shipped

_TEMPLATE = markup.TEMPLATES.get_template("why.html")
_TITLE = "Each environment's largest slowdown"
_NOT_OBSERVED = "No suspects: they come from warm-up trials of the same work, which these lack."
_IMPORTED = (
    "These results were imported. To find the cause, write a study that runs the workload in both "
    "environments, and give it to `chpce why`."
)


class WhyTab:
    """Why each chosen environment is slower in the chosen benchmark. It runs nothing."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.box = self.pane = widgets.HTML()
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._content = lru_cache(16)(partial(_content, snapshot, {}))

    def show(self, view: View) -> None:
        """Show the answers about a view's benchmark and environments, at any position."""
        self.pane.value = self._content(view.benchmark, view.envs)


def _content(
    snapshot: Snapshot, asked: dict[tuple[str, str], object], benchmark: str, envs: tuple[str, ...]
) -> str:
    """`asked` keeps each benchmark's and env's suspects, which are read from raw output."""
    page, table = snapshot.page, snapshot.table
    wanted = {"benchmark": [benchmark], "env": list(envs), "verdict": [phrases.SLOWER]}
    slower = costliest(table[table[list(wanted)].isin(wanted).all(axis="columns")], "env")
    answers = _answers(snapshot.causes, benchmark, envs)
    answered = {answer["env"] for answer in answers}
    rows = [row for row in slower.to_dict("records") if row["env"] not in answered]
    if not (answers or rows):
        others = some_of(name for name in snapshot.causes["benchmark"] if name != benchmark)
        elsewhere = f" This store has answers for {others}." if others else ""
        return markup.paragraph(f"No chosen environment is slower in {benchmark}.{elsewhere}")
    for row in (row for row in rows if (benchmark, row["env"]) not in asked):
        asked[benchmark, row["env"]] = _question(snapshot, row)
    html = _TEMPLATE.render(answers=answers, questions=[asked[benchmark, r["env"]] for r in rows])
    if slower["overhead"].isna().all():
        return html
    figure = plots.forest(slower, styles=page.styles, title=_TITLE)
    call = f"plots.forest(rows, styles=styles, title={_TITLE!r})"
    lines = [
        "causes = stored_causes(store)  # What `why` has found. It runs nothing.",
        copied_code.all_verdicts(snapshot),
        *copied_code.chosen_rows(wanted),
        "rows = costliest(rows, 'env')",
        *copied_code.saved_figure(call, benchmark, "slowdowns"),
    ]
    imports = [
        "from chpce_lab.analysis.causes import stored_causes",
        "from chpce_lab.explorer.ranking import costliest",
    ]
    code = copied_code.program(snapshot, lines, [*slower["env"], *slower["against"]], imports)
    return "".join(
        [
            html,
            Picture(figure, {"benchmark": benchmark}, page.tools[benchmark]).html(),
            markup.python(code),
        ]
    )


def _answers(causes: pd.DataFrame, benchmark: str, envs: tuple[str, ...]) -> list[dict[str, Any]]:
    answers, rows = [], causes.to_dict("records")
    for gap, sentence in zip(causes.attrs["gaps"], causes.attrs["sentences"], strict=True):
        if gap["benchmark"] == benchmark and gap["env"] in envs:
            own = [r | {"share": share_text(r)} for r in rows if all(r[k] == gap[k] for k in GAP)]
            answers.append(
                {"env": gap["env"], "sentence": sentence, "text": gap["text"], "rows": own}
            )
    return answers


def _question(snapshot: Snapshot, row: dict[Any, Any]) -> dict[str, Any]:
    """Return what the template shows of a slower row that has no answer."""
    from chpce_lab.diagnosis.suspect_lines import suspect_lines

    try:
        fast, slow = (locate(snapshot, row | {"env": row[k]}).cell for k in ("against", "env"))
    except SelectionError:
        fast = slow = ""
    gap = row["value"] - row["baseline"] if row["metric"] == "wall_time" else 0
    pair, store = {"baseline_cell": fast, "value_cell": slow}, snapshot.page.store
    found = suspect_lines({slow: row | pair | {"wall_time_gap": gap}}, store, store) if slow else {}
    return {
        "sentence": f"{snapshot.env_text(row['env'])} is {phrases.phrase(row)}.",
        "where": snapshot.row_text(row),
        "suspects": found.get(slow, []),
        **_how_to_test(snapshot, row["env"], slow, is_observed=slow in found),
    }


def _how_to_test(snapshot: Snapshot, env: str, cell: str, is_observed: bool) -> dict[str, str]:
    store = snapshot.page.store
    path = store.path.absolute()
    runs = [run for run in store.study_runs() if any(want.cell == cell for want in run.wants)]
    if not runs:
        return {"advice": _IMPORTED, "command": ""}
    state = "These were seen in the warm-up, and not tested." if is_observed else _NOT_OBSERVED
    advice, file = f"{state} To find the cause by experiment", (path / runs[-1].source).resolve()
    if path.is_relative_to(shipped("data")):
        advice, path = f"{advice}, on your own machine", Path("results")
    if file.is_file():
        command = shlex.join(["chpce", "why", str(file), env, "--store", str(path)])
        return {"advice": f"{advice}:", "command": command}
    return {
        "advice": f"{advice}, where `study` is the study named {runs[-1].name}:",
        "command": f"lab.why(study, {str(path)!r}, {env!r})",
    }
