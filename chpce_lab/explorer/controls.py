"""The explorer's controls, which offer only what the chosen benchmark has."""

from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets as widgets
import xarray as xr

from chpce_lab.analysis.names import in_words, metric_name
from chpce_lab.explorer.places import Place
from chpce_lab.explorer.positions import axis_of, first_position, positions
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.explorer.widgets import Choice, box, captioned
from chpce_lab.plots.labels import dimension_text, shortened, tick_text
from chpce_lab.plots.style import styles_for
from chpce_lab.report.selection.arrays import without_holes

ALL = ...
"""The choice of every value of a dimension."""


class Controls:
    """The controls above the tabs. `start` holds the first `env`, `arch` and `threads`."""

    def __init__(
        self, snapshot: Snapshot, start: Mapping[str, list[Any]], changed: Callable[[], None]
    ) -> None:
        self._snapshot, self._changed = snapshot, changed
        self._start = {name: values[0] for name, values in start.items() if len(values) == 1}
        self._first_envs = start.get("env")
        self.benchmark = Choice("benchmark", self._benchmark_changed)
        self.metric = Choice("metric", self._metric_changed)
        self.baseline = Choice("baseline", changed)
        self.positions: dict[str, Choice] = {}
        self.envs: dict[str, Any] = {}
        self._shown: list[str] = []
        self._row, self._chips = box([], "chpce-row"), box([], "chpce-chips")
        envs = captioned("environments", self._chips)
        self.box = widgets.VBox([self._row, envs])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Offer what a store has now, and keep the choices that still apply."""
        self._snapshot, before = snapshot, self.benchmark.value
        parts = snapshot.parts()
        widest = sorted((at for _, at in parts), key=self._opening_rank, reverse=True)
        self.benchmark.offer(parts, before, *widest)
        if parts:
            self._fill(keep=self.benchmark.value == before)

    def forget_start(self) -> None:
        """Drop the first choices, which were meant for another store."""
        self._start, self._first_envs, self.envs = {}, None, {}

    def go_to(self, benchmark: str, place: Place | None = None) -> None:
        """Choose a benchmark, and a view that has a place of it."""
        parts = self._snapshot.parts()
        self.benchmark.offer(parts, (benchmark, place.part if place else 0))
        if place:
            self._fill(keep=False, metric=place.metric, at=place.at)
            for env in {place.at["env"], self.baseline.value} & self.envs.keys():
                self.envs[env].value = True
        else:
            self._fill(keep=False)

    def view(self, overhead: bool) -> View:
        """Return the current choices."""
        benchmark, part = self.benchmark.value
        chosen = {name: self.positions[name].value for name in self._shown}
        return View(
            benchmark,
            part,
            self.metric.value,
            tuple(env for env in self._env_names() if self.envs[env].value),
            tuple((name, value) for name, value in chosen.items() if value is not ALL),
            self.baseline.value,
            overhead,
        )

    @property
    def _dataset(self) -> xr.Dataset:
        return self._snapshot.dataset(*self.benchmark.value)

    def _opening_rank(self, at: tuple[str, int]) -> tuple[bool, bool, int]:
        """Rank a dataset as the first to show: several envs and thread counts come first."""
        sizes = self._snapshot.dataset(*at).sizes
        return sizes["env"] > 1, sizes["threads"] > 1, sizes["env"]

    def _env_names(self) -> list[str]:
        return [str(env) for env in self._dataset["env"].to_numpy()]

    def _benchmark_changed(self) -> None:
        self._fill(keep=False)
        self._changed()

    def _metric_changed(self) -> None:
        self._fill_positions(keep=True)
        self._changed()

    def _fill(self, keep: bool, metric: str = "", at: Mapping[str, Any] | None = None) -> None:
        metrics, tool = self._dataset.data_vars, self._dataset.attrs["tool"]
        measured = [str(name) for name in metrics if metrics[name].variable.notnull().any()]
        names = sorted(
            measured or map(str, metrics), key=lambda n: not metrics[n].attrs["headline"]
        )
        options = [(_metric_label(tool, name), name) for name in names]
        self.metric.offer(options, self.metric.value if keep else metric)
        envs, usual = self._env_names(), self._snapshot.page.baseline_of(self.benchmark.value[0])
        self.baseline.offer([(e, e) for e in envs], self.baseline.value if keep else None, usual)
        self._chips.children = [self._chip(env, usual) for env in envs]
        self._fill_positions(keep, at)

    def _chip(self, env: str, baseline: str) -> Any:
        if env not in self.envs:
            chosen = self._first_envs is None or env in (*self._first_envs, baseline)
            self.envs[env] = widgets.ToggleButton(chosen, description=shortened(env))
            self.envs[env].observe(lambda _: self._changed(), "value")
        self.envs[env].tooltip = self._snapshot.env_text(env)
        colour = styles_for([env], self._snapshot.page.styles)[env].colour
        self.envs[env].layout.border_left = f"7px solid {colour}"
        return self.envs[env]

    def _fill_positions(self, keep: bool, at: Mapping[str, Any] | None = None) -> None:
        metric, tool = self._dataset[self.metric.value], self._dataset.attrs["tool"]
        first = first_position(metric, self._start)
        if at:
            axis = axis_of(without_holes(metric.sel(arch=[at["arch"]])))
            first = {name: value for name, value in at.items() if name != axis}
        for name in positions(metric):
            if name not in self.positions:
                self.positions[name] = Choice(dimension_text(name), self._changed)
            choice, values = self.positions[name], metric[name].to_numpy().tolist()
            options = [("all", ALL)] if len(values) > 1 else []
            options += [(tick_text(name, value, tool), value) for value in values]
            kept = choice.value if keep and name in self._shown else None
            choice.offer(options, kept, first.get(name, ALL))
        self._shown = positions(metric)
        fields = [self.benchmark, self.metric, *map(self.positions.__getitem__, self._shown)]
        self._row.children = [field.box for field in (*fields, self.baseline)]


def _metric_label(tool: str, metric: str) -> str:
    """Return a metric in words, with the name that code needs if the words do not give it."""
    words = metric_name(tool, metric)
    return metric if words == in_words(metric) else f"{words} ({metric})"
