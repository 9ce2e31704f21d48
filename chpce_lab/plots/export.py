"""Writing figures to files."""

import os
from pathlib import Path
from typing import Any

import matplotlib as mpl

from chpce_lab.plots.drawing.canvas import Plot
from chpce_lab.plots.files import file_name, write_csv
from chpce_lab.plots.style import house_style

# Without dates, the same data give the same files.
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 150},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def save(plot: Plot, folder: str | os.PathLike[str], name: str) -> dict[str, Path]:
    """Write a figure as PDF, SVG and PNG, and its data as CSV.

    Parameters
    ----------
    plot : Plot
        What a plot function returned.
    folder : path
        Where to write. It is created if it is missing.
    name : str
        The files' name without an extension. Unsafe characters are replaced.

    Returns
    -------
    dict of str to pathlib.Path
        The files, by extension.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = {kind: Path(folder, f"{file_name(name)}.{kind}") for kind in (*_FORMATS, "csv")}
    layout = plot.get_layout_engine()
    with house_style():
        # Run the layout once. Otherwise savefig repeats it, with an extra draw, for each format.
        if layout:
            layout.execute(plot)
        with mpl.rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
            plot.set_layout_engine(None)
        try:
            for kind, options in _FORMATS.items():
                plot.savefig(paths[kind], **options)
        finally:
            plot.set_layout_engine(layout)
    write_csv(plot.data, paths["csv"])
    return paths
