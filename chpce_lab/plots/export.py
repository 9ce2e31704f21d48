"""Writing figures to files."""

import os
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chpce_lab.errors import LabError
from chpce_lab.plots.drawing.canvas import Plot
from chpce_lab.plots.files import file_name, write_csv
from chpce_lab.plots.style import FILE_SETTINGS, house_style

# Without dates, the same data give the same files.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 150},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def save(
    plot: Figure | Axes,
    folder: str | os.PathLike[str],
    name: str,
    *,
    data: pd.DataFrame | None = None,
) -> dict[str, Path]:
    """Write a figure as PDF, SVG and PNG, and its data as CSV.

    Parameters
    ----------
    plot : matplotlib.figure.Figure or matplotlib.axes.Axes
        Any figure. Axes and seaborn's grids stand for their whole figure.
    folder : path
        Where to write. It is created if it is missing.
    name : str
        The files' name without an extension. Unsafe characters are replaced.
    data : pandas.DataFrame, optional
        The table for the CSV. By default what this package's plots drew in the figure. Without
        either, there is no CSV.

    Returns
    -------
    dict of str to pathlib.Path
        The files, by extension.
    """
    figure = _whole_figure(plot)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = {kind: Path(folder, f"{file_name(name)}.{kind}") for kind in _FORMATS}
    layout, is_ours = figure.get_layout_engine(), isinstance(figure, Plot)
    with house_style() if is_ours else mpl.rc_context(FILE_SETTINGS):
        # Run the layout once. Otherwise savefig repeats it, with an extra draw, for each format.
        if layout:
            layout.execute(figure)
        with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)
            try:
                # Without a layout, labels and legends may lie outside the figure.
                box = None if layout else _around_everything(figure)
                for kind, options in _FORMATS.items():
                    figure.savefig(paths[kind], bbox_inches=box, **options)
            finally:
                figure.set_layout_engine(layout)
    data = getattr(figure, "data", None) if data is None else data
    if data is not None:
        paths["csv"] = paths["png"].with_suffix(".csv")
        write_csv(data, paths["csv"])
    return paths


def _whole_figure(plot: object) -> Figure:
    # The figure of an Axes may be a subfigure, and a figure's figure is itself.
    figure = getattr(getattr(plot, "figure", None), "figure", None)
    if not isinstance(figure, Figure):
        raise LabError(f"Cannot save a {type(plot).__name__}. Pass a matplotlib figure or Axes.")
    return figure


def _around_everything(figure: Figure) -> Any:
    figure.draw_without_rendering()
    return figure.get_tightbbox().padded(0.1)
