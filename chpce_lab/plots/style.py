"""The colours, markers and matplotlib settings that all figures share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import seaborn as sns

INK, MUTED, FAINT = "#222222", "#666666", "#e4e4e4"

# Ordered for contrast. The palette's yellow is too pale, and its grey too like the baseline.
_COLOURS = [sns.color_palette("colorblind").as_hex()[i] for i in (0, 3, 2, 4, 1, 9, 5)]
# 9 markers and 7 colours give 63 different pairs when both are cycled.
_MARKERS = "s^DvPX<>p"
FILE_SETTINGS: dict[Any, Any] = {
    "text.hinting": "no_hinting",  # As in the PDF and SVG, and quicker.
    "savefig.bbox": "standard",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "path",
    "svg.hashsalt": "chpce-lab",
}
TEXT_SIZE, SMALL_SIZE = 10, 9
_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **FILE_SETTINGS,
    "font.family": "DejaVu Sans",
    "font.size": TEXT_SIZE,
    "axes.titlesize": TEXT_SIZE,
    "axes.labelsize": TEXT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": TEXT_SIZE,
    "ytick.labelsize": TEXT_SIZE,
    "text.usetex": False,
    "text.parse_math": True,
}


class Style(NamedTuple):
    """How one environment is drawn.

    Parameters
    ----------
    colour : str
        Any colour that matplotlib knows.
    marker : str
        A matplotlib marker, such as `o`.
    """

    colour: str
    marker: str

    def look(self, hollow: bool, size: float = 5) -> dict[str, Any]:
        """Return the options that make `Axes.plot` draw this marker.

        Parameters
        ----------
        hollow : bool
            Fill the marker with white.
        size : float
            The marker's size in points.

        Returns
        -------
        dict
            Keyword arguments for `Axes.plot`.
        """
        face = "white" if hollow else self.colour
        return {"marker": self.marker, "ms": size, "mec": self.colour, "mfc": face}


Styles = Mapping[str, Style]
_LOOKS = [
    Style(_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)])
    for i in range(len(_COLOURS) * len(_MARKERS))
]


def env_styles(
    envs: Iterable[object], together: Iterable[Collection[str]] = ()
) -> dict[str, Style]:
    """Choose a colour and marker for each environment.

    Pass the result to every figure, so that an environment looks the same in all of them.

    Parameters
    ----------
    envs : iterable of str
        The environments. The first is the baseline, and is black.
    together : iterable of collections of str
        Groups of environments that share a figure. When there are more environments than
        colours, a colour is reused in another group first.

    Returns
    -------
    dict of str to Style
        A style for each environment, in their order.

    Examples
    --------
    >>> env_styles(["baremetal", "docker"])["baremetal"]
    Style(colour='#222222', marker='o')
    """
    groups, styles = list(together), dict[str, Style]()
    for i, name in enumerate(dict.fromkeys(map(str, envs)), start=-1):
        beside = [styles[n] for group in groups if name in group for n in group if n in styles]
        if i < 0:
            styles[name] = Style(INK, "o")
        elif i < len(_COLOURS) or not groups:
            styles[name] = _LOOKS[i % len(_LOOKS)]
        else:
            styles[name] = _least_like(beside, list(styles.values()))
    return styles


def _least_like(beside: list[Style], taken: list[Style]) -> Style:
    colours, markers = [s.colour for s in beside], [s.marker for s in beside]

    def likeness(look: Style) -> tuple[int, ...]:
        clashes = colours.count(look.colour), markers.count(look.marker)
        return taken.count(look), *clashes, _COLOURS.index(look.colour)

    return min(_LOOKS, key=likeness)


def styles_for(envs: Iterable[object], chosen: Styles | None) -> dict[str, Style]:
    """Return the chosen styles, and further ones for the environments that have none."""
    chosen = chosen or {}
    return env_styles([*chosen, *envs]) | dict(chosen)


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the project's matplotlib settings, and restore the user's afterwards."""
    with mpl.rc_context(_SETTINGS):
        yield
