"""The verdict map as HTML, in which each tile links to its evidence."""

from collections.abc import Mapping
from itertools import groupby

import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import listed
from chpce_lab.plots.subsystems import START_UP, in_display_order
from chpce_lab.report.answer.naming import Names
from chpce_lab.report.answer.rendering import render
from chpce_lab.report.answer.row_table import remark, worst_first
from chpce_lab.report.answer.tiles import Subject, Tile, subjects_of
from chpce_runners.system.cache import digest

_MOST_EVIDENCE = 100
_FAR_SLOWER = 0.2


class VerdictMap:
    """A tile for each environment and subsystem, with its worst verdict and its evidence.

    Parameters
    ----------
    verdicts : pandas.DataFrame
        Rows of `compare` between environments.
    environments : pandas.DataFrame, optional
        From `describe_environments`. Without it, environments go by their names.
    tools : mapping of str to str, optional
        Each benchmark's tool, which declares its subsystem. By default the benchmark's name.
    progress : pandas.DataFrame, optional
        From `Store.progress`, to tell what was skipped from what nobody asked for.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> table = lab.compare("data/sample", select={"benchmark": "micro-stream"})
    >>> set(VerdictMap(table).data["subsystem"])
    {'memory'}
    """

    def __init__(
        self,
        verdicts: pd.DataFrame,
        environments: pd.DataFrame | None = None,
        tools: Mapping[str, str] | None = None,
        progress: pd.DataFrame | None = None,
    ) -> None:
        self.names = Names(verdicts, tools or {}, environments)
        skipped = None if progress is None else progress[progress["state"] == "skipped"]
        self.subjects = subjects_of(verdicts, self.names, skipped) if len(verdicts) else []
        self.baseline = listed(map(self.names.description, verdicts["against"]))

    @property
    def data(self) -> pd.DataFrame:
        """A row for each tile, with the overhead and interval of the result that leads it."""
        numbers = ("benchmark", "metric", "overhead", "low", "high")
        return pd.DataFrame(
            {
                "runtime": subject.runtime,
                "description": subject.description,
                "env": subject.env,
                "arch": subject.arch,
                "against": subject.against,
                "subsystem": tile.subsystem,
                "verdict": tile.verdict,
                **{name: tile.leading[0][name] if tile.rows else None for name in numbers},
                "worse, not confirmed": tile.worse["overhead"] if tile.worse else None,
            }
            for subject in self.subjects
            for tile in subject.tiles.values()
        )

    def html(self) -> str:
        """Render the map, its legend and the evidence.

        Returns
        -------
        str
            HTML with all text escaped. It is empty if nothing was compared.
        """
        if not self.subjects:
            return ""
        tiles = [tile for subject in self.subjects for tile in subject.tiles.values()]
        columns = in_display_order(tile.subsystem for tile in tiles)
        return render(
            "verdict_map.html",
            baseline=self.baseline,
            groups=[(runtime, list(own)) for runtime, own in groupby(self.subjects, _group)],
            subjects=self.subjects,
            columns=columns,
            has_blanks=len(tiles) < len(columns) * len(self.subjects),
            verdicts={tile.verdict for tile in tiles},
            caveat_notes=phrases.caveat_notes([row for tile in tiles for row in tile.judged]),
            names=self.names,
            most=_MOST_EVIDENCE,
            anchor=_anchor,
            caveats=_caveats,
            is_far=_is_far,
            remark=remark,
            worst_first=worst_first,
        )

    def _repr_html_(self) -> str:
        return self.html()


def _group(subject: Subject) -> str:
    if subject.every_row_is("emulated"):
        return "Emulated, which says nothing of real hardware"
    return subject.runtime


def _anchor(subject: Subject, tile: Tile) -> str:
    return f"evidence-{digest(subject.env, subject.description, tile.subsystem)[:10]}"


def _caveats(tile: Tile) -> list[str]:
    words = {word for row in tile.judged for word in phrases.caveats(row)}
    return sorted(words | {"oversubscribed" for row in tile.leading[:1] if row["oversubscribed"]})


def _is_far(tile: Tile) -> bool:
    is_cost = tile.verdict == phrases.SLOWER and tile.subsystem != START_UP
    return is_cost and tile.leading[0]["overhead"] > _FAR_SLOWER
