import numpy as np
import pytest
import xarray as xr
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from chpce_lab.analysis.names import (
    READABLE,
    display_unit,
    in_display_unit,
    metric_name,
    tool_description,
)
from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.hpcc.parse import METRICS
from chpce_lab.store.datasets.steps import STEP
from chpce_lab.store.units import convert

UNITS = ["s", "ms", "us", "TFLOP/s", "Gflops", "GB/s", "MiB/s", "MB", "Gbit/s", "GUP/s", "kJ"]


@seed(19)
@settings(max_examples=100, deadline=None)
@given(st.sampled_from(UNITS), st.floats(-9, 9), st.sampled_from(["", *UNITS]))
def test_a_display_unit_keeps_the_quantity_and_makes_it_readable(units, exponent, preferred):
    value = 10**exponent
    unit, factor = display_unit(units, value, preferred)
    assert value * factor == pytest.approx(convert(value, units, unit), rel=1e-12)
    # Only the smallest and the largest unit of a kind may leave a value out of range.
    smallest, largest = (display_unit(units, extreme)[0] for extreme in (1e-99, 1e99))
    assert value * factor >= READABLE[0] * (1 - 1e-9) or unit == smallest
    assert value * factor < READABLE[1] * (1 + 1e-9) or unit == largest
    if not preferred and READABLE[0] * 1.001 < value < READABLE[1] * 0.999:
        assert factor == 1


@pytest.mark.parametrize("typical", [0, np.nan, np.inf])
def test_a_value_without_a_size_changes_no_unit(typical):
    assert display_unit("ms", typical) == ("ms", 1)


def test_real_results_choose_the_unit_and_the_stored_ones_stay():
    attrs = {"units": "s", STEP: 1e-6}
    flags = {"emulated": ("env", [False, True, True])}
    stored = xr.DataArray([0.002, 5, 6], flags, "env", "setup_time", attrs)
    shown = in_display_unit(stored)
    assert shown.to_numpy().tolist() == [2, 5000, 6000]
    assert shown.attrs == {"long_name": "Setup time", "units": "ms", STEP: 1e-3}
    assert in_display_unit(shown).identical(shown)
    assert (stored[0], stored.attrs) == (0.002, attrs)


def test_every_built_in_tool_is_described():
    assert all(map(tool_description, [*BENCHMARKS, "osu-bcast", "npb-cg", "ior"]))


def test_hpccs_metrics_have_distinct_names_in_words():
    names = {metric_name("hpcc", metric) for metric in METRICS}
    assert len(names) == len(METRICS)
    assert not [name for name in names if any(w in name for w in ("_", "flops", "GUPs", "usec"))]
    assert metric_name("hpcc", "StarSTREAM_Triad") == "Triad bandwidth per rank"
