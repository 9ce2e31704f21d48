"""The figure of how many pairs of ranks share a container, share a node, or share neither."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chpce_lab import plots
from chpce_lab.analysis.pairs import pair_shares
from chpce_lab.report.page import Page

if TYPE_CHECKING:
    import pandas as pd

_ENTRY = "environments:\n  chpce: {containers: [1, 2, 4]}"


def show_pair_shares(page: Page) -> None:
    """Draw the share of each kind of rank pair, for each layout that was measured.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    layouts = {
        (cell.nodes, cell.ranks, int(count))
        for cell in page.cells
        if cell.ranks > 1 and (count := str(cell.settings.get("containers", ""))).isdecimal()
    }
    if not layouts:
        page.absent([], _ENTRY, "containers")
        return
    # One container on each node is what a study gets without the setting.
    layouts |= {(nodes, ranks, 1) for nodes, ranks, _ in layouts}
    note = "Computed from the layout, with the ranks spread evenly; not measured."
    plot = plots.stacked(
        _table(sorted(layouts)),
        ["containers"],
        "pair",
        title="Pairs of ranks, by the boundary between them",
        panels=["nodes", "ranks"],
        notes=[note, "Containers are counted on each node."],
    )
    page.show.figure(plot, "pairs-of-ranks")


def _table(layouts: list[tuple[int, int, int]]) -> pd.DataFrame:
    import pandas as pd

    rows = [
        (nodes, ranks, containers, *share)
        for nodes, ranks, containers in layouts
        for share in pair_shares(ranks, nodes, containers).items()
    ]
    return pd.DataFrame(rows, columns=["nodes", "ranks", "containers", "pair", "value"])
