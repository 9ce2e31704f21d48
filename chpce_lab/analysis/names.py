"""Tools and metrics in words, and the unit in which a metric is shown."""

import math
import re

import numpy as np
import xarray as xr

from chpce_lab.analysis.table.wording import label
from chpce_lab.analysis.traits import first_match, traits
from chpce_lab.store.datasets.steps import STEP, step_coordinate
from chpce_lab.store.units import usual_unit

# Wide, so that one metric keeps its unit across machines and selections.
READABLE = (0.01, 100_000)
_DECIMAL = {prefix: 1e3**power for power, prefix in enumerate(["", *"kMGTPE"])}
_BINARY = {"": 1.0} | {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)}
# Units of one kind with their sizes, smallest first. Pint would take half a second to load.
_LADDERS = [
    {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0},
    *(
        {prefix + base: size for prefix, size in _DECIMAL.items()}
        for base in ("FLOP/s", "B/s", "B", "bit/s", "UP/s", "IOP/s", "op/s", "Hz", "J", "W")
    ),
    *({prefix + base: size for prefix, size in _BINARY.items()} for base in ("B/s", "B")),
]
_SPELLINGS = {"us": "µs", "usec": "µs", "\u03bcs": "µs", "msec": "ms", "sec": "s", "seconds": "s"}


def tool_description(tool: str) -> str:
    """Say in a few words what a tool measures.

    Parameters
    ----------
    tool : str
        A benchmark's tool, as in a dataset's attr `tool`.

    Returns
    -------
    str
        Its `description`, or empty text if it declares none.

    Examples
    --------
    >>> tool_description("stream")
    'Memory bandwidth (STREAM)'
    """
    return traits(tool).description


def metric_name(tool: str, metric: str) -> str:
    """Name a metric's quantity in words.

    Parameters
    ----------
    tool : str
        A benchmark's tool, as in a dataset's attr `tool`.
    metric : str
        The metric's stored name.

    Returns
    -------
    str
        What the tool's `metric_names` say, or else the stored name with blanks between its words.

    Examples
    --------
    >>> metric_name("hpcc", "HPL_Tflops"), metric_name("command", "solverSetup_time")
    ('HPL performance', 'Solver setup time')
    """
    declared = first_match(metric, traits(tool).metric_names, "{}")
    return declared.replace("{}", in_words(metric))


def in_words(name: object) -> str:
    """Return an identifier as words that start with a capital. Acronyms stay as they are.

    >>> in_words("record_size"), in_words("PAPI_L2_DCM"), in_words("dTLB-misses")
    ('Record size', 'PAPI L2 DCM', 'dTLB-misses')
    """
    text = re.sub(r"(?<=[a-z]{2})[A-Z](?=[a-z])", lambda at: f" {at[0].lower()}", label(name))
    words = text.replace("_", " ").split() or [text]
    first = words[0].capitalize() if words[0].islower() else words[0]
    return " ".join([first, *words[1:]])


def display_unit(units: str, typical: float, preferred: str = "") -> tuple[str, float]:
    """Return the unit in which a typical value reads well, and the factor that converts to it.

    That is the preferred or the given unit, unless the value would then lie outside READABLE.

    >>> display_unit("s", 0.2), display_unit("s", 0.002), display_unit("apples", 1e-9)
    (('s', 1.0), ('ms', 1000.0), ('apples', 1.0))
    """
    own, wanted = _spelled(units), _spelled(preferred)
    ladder = next((ladder for ladder in _LADDERS if own in ladder), None)
    if ladder is None:
        return units, 1.0
    unit, size = wanted if wanted in ladder else own, abs(typical) * ladder[own]
    if 0 < size < math.inf and not READABLE[0] <= size / ladder[unit] < READABLE[1]:
        unit = [name for at, name in enumerate(ladder) if not at or ladder[name] <= size][-1]
    return unit, float(f"{ladder[own] / ladder[unit]:.15g}")


def in_display_unit(metric: xr.DataArray) -> xr.DataArray:
    """Convert a metric to the one unit in which figures show it, and name it in words.

    The unit is the tool's choice, or else the stored one. It takes another prefix if the median
    would be below 0.01 or reach 100,000. Emulated values count only if there are no others.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, or any array with the attr `units`.

    Returns
    -------
    xarray.DataArray
        A copy with the attrs `units` and `long_name`. A `long_name` that it has is kept.

    Examples
    --------
    >>> hpl = xr.DataArray([0.04], name="HPL_Tflops", attrs={"units": "TFLOP/s", "tool": "hpcc"})
    >>> shown = in_display_unit(hpl)
    >>> shown.long_name, shown.item(), shown.units
    ('HPL performance', 40.0, 'GFLOP/s')
    """
    tool, name = str(metric.attrs.get("tool", "")), str(metric.name or "value")
    preferred = first_match(name, traits(tool).display_units, "")
    units, factor = display_unit(str(metric.attrs.get("units", "")), _typical(metric), preferred)
    shown = metric.copy(deep=False, data=metric.to_numpy() * factor)
    shown.attrs = {"long_name": metric_name(tool, name), **metric.attrs, "units": units}
    # `compare` reads the printed precision in the metric's own unit.
    if STEP in shown.attrs:
        shown.attrs[STEP] = factor * shown.attrs[STEP]
    if (steps := step_coordinate(name)) in shown.coords:
        shown = shown.assign_coords({steps: factor * shown[steps].variable})
    return shown


def _spelled(units: str) -> str:
    usual = re.sub(r"/sec$", "/s", usual_unit(units))
    return _SPELLINGS.get(usual, usual)


def _typical(metric: xr.DataArray) -> float:
    sizes = np.abs(metric.to_numpy())
    usable = np.isfinite(sizes) & (sizes > 0)
    if "emulated" in metric.coords:
        real = usable & (metric["emulated"].variable != 1).set_dims(metric.sizes).to_numpy()  # type: ignore[no-untyped-call]
        usable = real if real.any() else usable
    return float(np.median(sizes[usable])) if usable.any() else 0.0
