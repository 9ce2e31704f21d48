"""The printed precision of a dataset's metrics.

A metric has the attr `value_step` if one step holds for all of it, as with fixed decimals.
Otherwise a coordinate has the step of each position. Without either, the step is unknown.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from chpce_lab.readers.precision import NEGLIGIBLE_STEP, lower_median

if TYPE_CHECKING:
    import xarray as xr

STEP = "value_step"


def step_coordinate(metric: Hashable) -> str:
    """Return the name of the coordinate with a metric's steps. NetCDF allows no blank in it."""
    return f"step-of-{quote(str(metric))}"


def with_steps(name: str, metric: "xr.Variable", steps: NDArray[np.float64]) -> dict[str, Any]:
    """Set a metric's attr, or else return its coordinate. `steps` has one for each value."""
    # The median, since formats such as %g drop the zeros that end some values.
    typical = lower_median(steps)
    smallest = np.fmin.reduce(metric.data, axis=-1)
    measured = ~np.isnan(smallest)
    if (typical <= NEGLIGIBLE_STEP * smallest)[measured].all():
        metric.attrs[STEP] = 0.0
    elif (typical[measured] == typical[measured][0]).all():
        metric.attrs[STEP] = float(typical[measured][0])
    else:
        return {step_coordinate(name): (metric.dims[:-1], typical)}
    return {}
