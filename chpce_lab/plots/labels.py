"""Names, units and numbers as they are written in figures."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import xarray as xr

from chpce_lab.analysis.names import in_words, metric_name
from chpce_lab.analysis.table.sizes import size_text
from chpce_lab.analysis.table.wording import counted, label, number
from chpce_lab.analysis.traits import traits

_BARE = ("benchmark", "metric", "env", "arch", "phase", "event", "quantity")
_COUNTS = {"threads": "thread", "ranks": "rank", "nodes": "node", "containers": "container"}
_LONGEST_NAME = 40


class Words(NamedTuple):
    """A figure's texts.

    Parameters
    ----------
    title : str
        The heading.
    axis : str
        The label of the axis of values.
    notes : sequence of str
        Sentences for the footnote.
    tool : str
        The benchmark's tool, which declares the dimensions that are shown as sizes.
    """

    title: str
    axis: str
    notes: Sequence[str] = ()
    tool: str = ""
    """The benchmark's tool, which tells what its dimensions count."""


def literal(text: object) -> str:
    r"""Keep matplotlib from reading a name as a formula.

    >>> print(literal("$a$"))
    \$a\$
    """
    return str(text).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """Return text for matplotlib, in lines of at most this many characters."""
    parts = text.replace(" = ", "\0=\0").split("\n")
    lines = (textwrap.fill(part, max(width, 8), break_on_hyphens=False) for part in parts)
    return literal("\n".join(lines).replace("\0", " "))


def shortened(name: object, longest: int = _LONGEST_NAME) -> str:
    """Cut out the middle of a long name, since names tend to differ at their ends."""
    text, half = " ".join(str(name).split()), (longest - 1) // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def in_bytes(tool: object, dimension: Hashable) -> bool:
    """Tell whether a tool's dimension counts bytes."""
    return bool(tool) and dimension in traits(str(tool)).byte_dimensions


def dimension_text(dimension: Hashable) -> str:
    """Return a dimension's name in words."""
    return shortened(dimension).replace("_", " ")


def dimension_axis(dimension: Hashable, tool: object = "") -> str:
    """Return the label of an axis of positions.

    >>> dimension_axis("size", "osu-bw"), dimension_axis("record_size", "iozone")
    ('Message size', 'Record size')
    """
    is_message = dimension == "size" and traits(str(tool)).subsystem == "interconnect"
    name = shortened(dimension)
    # A short name, such as `mpi` or `nb`, is an abbreviation, which a capital would only garble.
    return "Message size" if is_message else in_words(name) if len(name) > 3 else name


def tick_text(dimension: Hashable, value: Any, tool: object = "") -> str:
    """Return one position of a dimension. Imported runs of unknown thread count have 0."""
    if dimension == "threads" and value == 0:
        return "unknown"
    if in_bytes(tool, dimension) and not isinstance(value, str):
        return size_text(value)
    return shortened(label(value))


def position_text(position: Mapping[Any, Any], tool: object = "") -> str:
    """Return where a value was measured.

    >>> position_text({"arch": "x86_64", "threads": 2, "size": 1024}, "micro-p2p")
    'x86_64, 2 threads, size 1 KiB'
    """
    parts = []
    for name, value in position.items():
        if not label(value):
            continue
        if name in _COUNTS and label(value).isdecimal():
            parts.append(counted(int(value), _COUNTS[name]) if int(value) else f"unknown {name}")
        elif name == "arch" and value == "unknown":
            parts.append("unknown arch")
        else:
            text = tick_text(name, value, tool)
            parts.append(text if name in _BARE else f"{dimension_text(name)} {text}")
    return ", ".join(parts)


def quantity(metric: xr.DataArray) -> str:
    """Return what a metric measures, in words."""
    tool, name = str(metric.attrs.get("tool", "")), str(metric.name or "value")
    return str(metric.attrs.get("long_name") or metric_name(tool, name))


def with_unit(name: str, units: object) -> str:
    """Return a quantity's name with its unit.

    >>> with_unit("Latency", "µs"), with_unit("Messages", "1/s"), with_unit("Misses", "1")
    ('Latency (µs)', 'Messages (per s)', 'Misses')
    """
    unit = _unit_text(units)
    return f"{name} ({unit})" if unit else name


def value_text(value: float, units: object) -> str:
    """Return a value with its unit."""
    return f"{number(value)} {_unit_text(units)}".strip()


def _unit_text(units: object) -> str:
    text = "" if label(units) == "1" else shortened(label(units))
    return f"per {text[2:]}" if text.startswith("1/") else text


def value_axis(metric: xr.DataArray, separator: str = "\n") -> str:
    """Return a metric's quantity and unit, and which direction is better."""
    text = with_unit(shortened(quantity(metric), 60), metric.attrs.get("units"))
    better = metric.attrs.get("better")
    return f"{text}{separator}{better} is better" if better else text


def metric_title(metric: xr.DataArray) -> str:
    """Return a metric's quantity, and its benchmark if that is known."""
    return with_benchmark(quantity(metric), metric.attrs.get("benchmark"))


def with_benchmark(name: str, benchmark: object) -> str:
    """Return a quantity's name with its benchmark, unless it has that already.

    >>> with_benchmark("HPL performance", "hpcc"), with_benchmark("HPL performance", "hpl")
    ('HPL performance (hpcc)', 'HPL performance')
    """
    text = label(benchmark)
    return f"{name} ({text})" if text and text.lower() not in name.lower().split() else name


def tick_number(value: float, _position: object = None) -> str:
    """Format a tick in full, so that matplotlib puts no factor in the axis' corner."""
    for suffix, factor in {"T": 1e12, "G": 1e9, "M": 1e6}.items():
        if factor <= abs(value) < 1000 * factor:
            return f"{value / factor:.6g}{suffix}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e6 and value % 1 == 0 else f"{value:.6g}"
