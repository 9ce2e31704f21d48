"""The look that all figures share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import seaborn as sns

INK, MUTED, FAINT = "#222222", "#666666", "#e4e4e4"

# Neighbours differ most. The palette's yellow is too pale for a line, and its grey is the ink's.
_COLOURS = [sns.color_palette("colorblind").as_hex()[i] for i in (0, 3, 2, 4, 1, 9, 5)]
# Their number shares no factor with the colours', so that 63 environments all look different.
_MARKERS = "s^DvPX<>p"
_SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,
    "text.hinting": "no_hinting",  # As in the PDF and SVG, and quicker.
    "savefig.bbox": "standard",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "path",
    "svg.hashsalt": "chpce-lab",
}


class Style(NamedTuple):
    """How one environment is drawn."""

    colour: str
    marker: str

    def look(self, hollow: bool, size: float = 5) -> dict[str, Any]:
        """Return matplotlib's options for this marker."""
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
    """Return a colour and marker for each environment. The first, the baseline, is black.

    Pass the result to every figure, and an environment looks the same in all of them. Once the
    colours run out, they are reused so that the names in each group of `together` still differ.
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
    """Apply the look for a while, leaving the user's own settings as they were."""
    with mpl.rc_context(_SETTINGS):
        yield
