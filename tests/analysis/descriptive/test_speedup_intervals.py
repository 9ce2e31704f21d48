import numpy as np
import pytest
import xarray as xr

from chpce_lab import analysis
from chpce_lab.store.datasets.steps import STEP


def seconds(values, **attrs):
    """Times [case, threads, rep] with 1 and 4 threads."""
    dims = ("case", "threads", "rep")
    return xr.DataArray(values, {"threads": [1, 4]}, dims, "time", {"better": "lower", **attrs})


@pytest.mark.parametrize("runs", [6, 7, 10, 20])
@pytest.mark.parametrize("noise", ["normal", "stalls"])
def test_the_interval_covers_the_true_speed_up_even_if_the_spreads_differ(runs, noise):
    random, shape = np.random.default_rng(runs), (2000, 2, runs)
    logs = (
        random.normal(size=shape)
        if noise == "normal"
        else random.exponential(size=shape) - np.log(2)
    )
    metric = seconds(np.array([[12], [4]]) * np.exp(np.array([[0.03], [0.1]]) * logs))
    found = analysis.speedup_interval(metric).sel(threads=4)
    assert 0.935 < ((found["low"] < 3) & (found["high"] > 3)).mean() < 0.99


def test_the_value_is_the_released_speed_up_and_efficiency_divides_its_interval():
    metric = seconds([np.outer([12, 4], np.linspace(0.9, 1.1, 8))])
    gain, share = analysis.speedup_interval(metric), analysis.efficiency_interval(metric)
    assert (gain["value"] == analysis.speedup(metric)).all()
    assert (share["value"] == analysis.efficiency(metric)).all()
    assert share["high"][0].to_numpy() == pytest.approx([1, gain["high"][0, 1] / 4])


def test_too_few_independent_runs_give_no_interval():
    metric = seconds([np.outer([12, 4], np.linspace(0.9, 1.1, 8))])
    for few in (metric.isel(rep=slice(5)), metric.assign_coords(instance=("rep", [*"aaaabbbb"]))):
        found = analysis.speedup_interval(few).sel(threads=4)
        assert found["value"].item() == pytest.approx(3)
        assert np.isnan(found["low"].item())


def test_equal_printed_values_leave_their_rounding_open():
    found = analysis.speedup_interval(seconds([[[12.0] * 6, [4.0] * 6]], **{STEP: 1.0}))
    low, high = (found[end].sel(threads=4).item() for end in ("low", "high"))
    assert low <= 11.5 / 4.5 * 1.001
    assert high >= 12.5 / 3.5 * 0.999
