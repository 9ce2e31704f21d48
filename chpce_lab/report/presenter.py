"""What a page shows around a notebook's figures: verdicts, warnings, and why one is absent."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chpce_lab.report.content.hints import how_to_measure
from chpce_lab.report.selection.scope import Scope
from chpce_lab.shipped import shipped
from chpce_lab.store.reads import recorded

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_SAMPLE = (
    "This is the sample data: tiny problems on one virtual machine with 2 cores, whose two hosts "
    "share those cores and have no wire between them. It is no guide to what a cluster will do; "
    "data/sample/README.md says why."
)


class Presenter(Scope):
    """The part of `Page` that shows things."""

    _has_warned = False
    _described: frozenset[str] = frozenset()

    def present(
        self, metric: xr.DataArray, figure: Figure, verdicts: pd.DataFrame, kind: str = ""
    ) -> None:
        """Show and save a metric's figure, and put its verdicts into sentences below it.

        Parameters
        ----------
        metric : xarray.DataArray
            One that this page found.
        figure : matplotlib.figure.Figure
            Its figure.
        verdicts : pandas.DataFrame
            From `compare`. An array does not know of failed trials, so the sentences add them:
            a row that lost trials on one side, or to the time limit, is not called equivalent.
        kind : str, optional
            The end of the files' name, after the benchmark and the metric. By default the
            figure's label.
        """
        from chpce_lab.analysis.table.environments import describe_environments
        from chpce_lab.report.content.sentences import about_envs
        from chpce_lab.report.selection.verdicts import with_failed_trials

        about = metric.attrs
        parts = about["benchmark"], metric.name, kind or figure.get_label(), about.get("part")
        self.show.figure(figure, "-".join(str(part) for part in parts if part))
        rows, warnings = with_failed_trials(self, verdicts, metric)
        # Cover every position that is drawn, since differences may lie outside the headline ones.
        tools = {about["benchmark"]: about["tool"]}
        self.show.sentences(about_envs(rows.assign(headline=True), tools))
        self.show.sentences(warnings, "warning")
        if new := [env for env in metric["env"].to_numpy() if env not in self._described]:
            self._described |= {*new}
            words = describe_environments(self.store)["description"]
            if meanings := [f"{env}: {words[env]}." for env in new if _adds(words[env], env)]:
                self.show.note(" ".join(meanings))

    def absent(self, tools: Sequence[str], entry: str = "", key: str = "") -> None:
        """Show a note that the store has no results for a figure, and how to measure them.

        If it is the selection that leaves no results, the note says that instead.

        Parameters
        ----------
        tools : sequence of str
            The tools, or patterns, that would fill the figure.
        entry : str, optional
            The lines of a study to suggest. By default they name the tools.
        key : str, optional
            A setting, swept parameter or instrument that a shipped study must have to be suggested.
        """
        if self._selects_nothing():
            self.note_left_out()
        else:
            self.show.note(*how_to_measure(tools, entry, key), kind="absent")

    def note_left_out(self) -> None:
        """Show a note that the store has results for a figure, which the selection leaves out."""
        chosen = (
            f"{'envs' if name == 'env' else name} = {', '.join(map(str, values))}"
            for name, values in self.selection.items()
        )
        text = f"The selection ({'; '.join(chosen)}) leaves out the store's results for this."
        self.show.note(f"{text} Widen it, or set it to None, to see them.", kind="absent")

    def warn_in_notebook(self) -> None:
        """Call `warn_of_sample` in a Jupyter kernel. A script's output stays its own."""
        if (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
            self.warn_of_sample()

    def warn_of_sample(self) -> None:
        """Show the limits of the sample data, if that is the store. A page does so only once."""
        is_sample = self.store.path.resolve() == (shipped("data") / "sample").resolve()
        if is_sample and not self._has_warned:
            self._has_warned = True
            self.show.sentences([_SAMPLE], "warning")

    @recorded
    def _selects_nothing(self) -> bool:
        return bool(self.selection) and not self.tools


def _adds(description: str, env: str) -> bool:
    return description.replace(" ", "").lower() != env.lower()
