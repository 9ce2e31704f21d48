"""The tab with the figure."""

from collections.abc import Callable
from functools import lru_cache, partial

import ipywidgets as widgets

from chpce_lab.analysis.table.wording import counted
from chpce_lab.explorer import markup
from chpce_lab.explorer.copied_code import figure_code
from chpce_lab.explorer.picture import Picture
from chpce_lab.explorer.views import Snapshot, View

_REMEMBERED_VIEWS = 64
_MOUSE = "Point at a marker for its value. Click it for its trial: for a summary, the typical one."


class FigureTab:
    """A view's figure, what its verdicts are, and its code."""

    def __init__(self, snapshot: Snapshot, changed: Callable[[], None]) -> None:
        self.mode = widgets.ToggleButtons(
            options=[("Absolute", False), ("Overhead", True)],
            tooltips=["The measured values", "The cost against the baseline, with 95% intervals"],
            style={"button_width": "100px"},
        )
        self.mode.observe(lambda _: changed(), "value")
        self.pane = widgets.HTML()
        self.box = widgets.VBox([self.mode, self.pane])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._content = lru_cache(_REMEMBERED_VIEWS)(partial(_content, snapshot))

    def show(self, view: View) -> None:
        """Show a view's figure."""
        self.pane.value = self._content(view)


def _content(snapshot: Snapshot, view: View) -> str:
    about = {"benchmark": view.benchmark, "metric": view.metric, **dict(view.at)}
    envs = {env: snapshot.environments.get(env, env) for env in view.envs}
    most = snapshot.rows_per_env(view)
    cut = (
        f"Drawn: {counted(most, 'row')} of each environment, the confirmed and largest first. "
        "For others, choose fewer environments or one position."
    )
    return "".join(
        [
            Picture(snapshot.figure(view), about, snapshot.page.tools[view.benchmark]).html(),
            markup.paragraph(_MOUSE, "note"),
            markup.paragraph(cut, "note") if most else "",
            markup.sentences(snapshot.sentences(view)),
            markup.folded("What these environments are", markup.facts(envs)),
            markup.warnings(snapshot.warnings),
            markup.python(figure_code(snapshot, view)),
        ]
    )
