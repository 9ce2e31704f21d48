"""The figure of how many pairs of ranks share a container, share a node, or share neither."""

import pandas as pd

from chpce_lab import plots
from chpce_lab.analysis.pairs import pair_shares
from chpce_lab.report.page import Page
from chpce_lab.store.reads import recorded

_ENTRY = "environments:\n  chpce: {containers: [1, 2, 4]}\nbenchmarks: [micro-alltoallv]"
NOTES = (
    "Computed from the layout, with the ranks spread evenly; not measured.",
    "Containers are counted on each node.",
)


def pair_table(page: Page) -> pd.DataFrame:
    """Compute the share of each kind of rank pair. If no layout was measured, show why.

    Parameters
    ----------
    page : Page
        The results.

    Returns
    -------
    pandas.DataFrame
        The `value` of each `pair`, for each count of `nodes`, `ranks` and `containers`.
    """
    if not (layouts := _layouts(page)):
        if _layouts(page.unselected):
            page.note_left_out()
        else:
            page.absent([], _ENTRY, "containers")
    rows = [
        (nodes, ranks, containers, *share)
        for nodes, ranks, containers in layouts
        for share in pair_shares(ranks, nodes, containers).items()
    ]
    return pd.DataFrame(rows, columns=["nodes", "ranks", "containers", "pair", "value"])


def show_pair_shares(page: Page) -> None:
    """Draw the share of each kind of rank pair, for each layout that was measured.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if len(shares := pair_table(page)):
        title, panels = "Pairs of ranks, by the boundary between them", ["nodes", "ranks"]
        plot = plots.stacked(
            shares, ["containers"], "pair", title=title, panels=panels, notes=NOTES
        )
        page.show.figure(plot, "pairs-of-ranks")


@recorded
def _layouts(page: Page) -> list[tuple[int, int, int]]:
    layouts = {
        (cell.nodes, cell.ranks, int(count))
        for cell in page.cells
        if cell.ranks > 1 and (count := str(cell.settings.get("containers", ""))).isdecimal()
    }
    # One container on each node is what a study gets without the setting.
    return sorted(layouts | {(nodes, ranks, 1) for nodes, ranks, _ in layouts})
