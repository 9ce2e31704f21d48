import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from analysis.builders import dataset, one_row, planted
from chpce_lab import LabError, analysis

VALUES = np.array([9.0, 10, 10, 11, 12, 10.5, 50])


def summary_of(values, name):
    found = analysis.summarize(xr.DataArray(np.append(values, np.nan), dims="rep"), name)
    return {key: value.item() for key, value in found.items()}


def curve(by_threads, better="higher", units="GFLOP/s"):
    values = np.outer(list(by_threads.values()), [0.9, 1, 1.1])
    attrs = {"better": better, "units": units}
    return xr.DataArray(values, {"threads": list(by_threads)}, ("threads", "rep"), "hpl", attrs)


def test_the_three_summaries():
    median, fenced, mean = (summary_of(VALUES, name) for name in ("median", "iqr", "mean"))
    assert (median["center"], median["spread"]) == (10.5, stats.median_abs_deviation(VALUES))
    assert (fenced["center"], fenced["kept"], fenced["dropped"]) == (10.25, 6, 1)
    assert fenced["spread"] == pytest.approx(stats.tstd(VALUES[:-1]))
    expected = stats.ttest_1samp(VALUES, 0).confidence_interval()
    assert (mean["low"], mean["high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("name", ["median", "iqr", "mean"])
def test_one_value_or_none(name):
    assert summary_of([3.0], name)["center"] == 3
    assert np.isnan(summary_of([], name)["center"])


def test_the_summary_changes_the_values_but_not_the_verdict():
    rows = [one_row(VALUES, 2 * VALUES, summary=name) for name in ("median", "iqr", "mean")]
    assert [row.baseline for row in rows] == [10.5, 10.25, VALUES.mean()]
    assert [row.dropped for row in rows] == [0, 2, 0]
    assert len({(row.overhead, row.low, row.verdict) for row in rows}) == 1


def test_density():
    positions, heights = analysis.density([*VALUES, np.nan])
    assert heights.sum() * (positions[1] - positions[0]) == pytest.approx(1, abs=0.01)
    assert positions[heights.argmax()] == pytest.approx(10.5, abs=1)
    assert analysis.density([1, 1, 1])[0].size == 0


def test_peak():
    best = analysis.peak(curve({1: 10, 2: 30, 4: 20}))
    assert (best["peak"], best["at"]) == (30, 2)
    assert analysis.peak(curve({1: 10, 2: 30, 4: np.nan}, "lower"))["at"] == 1


def test_share_of_peak():
    assert analysis.share_of_peak(curve({1: 50}), 200).item() == 0.25
    tera = curve({1: 1}, units="TFLOP/s").expand_dims(nodes=[2, 4]).assign_coords(peak_gflops=1000)
    assert analysis.share_of_peak(tera).to_numpy().ravel().tolist() == [0.5, 0.25]
    with pytest.raises(LabError, match="peak is unknown"):
        analysis.share_of_peak(curve({1: 50}))
    with pytest.raises(LabError, match="FLOP rate"):
        analysis.share_of_peak(curve({1: 50}, units="GB/s"), 200)


@pytest.mark.parametrize(
    "metric",
    [curve({0: 7, 1: np.nan, 2: 10, 8: 30}), curve({0: 7, 1: np.nan, 2: 30, 8: 10}, "lower")],
)
def test_scaling_starts_at_the_fewest_known_threads(metric):
    np.testing.assert_allclose(analysis.speedup(metric), [np.nan, np.nan, 1, 3])
    np.testing.assert_allclose(analysis.efficiency(metric), [np.nan, np.nan, 1, 0.75])
    by_nodes = analysis.efficiency(metric.rename(threads="nodes"), over="nodes")
    assert by_nodes.sel(nodes=8) == 0.75


def test_geometric_mean_treats_rates_and_times_alike():
    tables = [
        analysis.compare(dataset(planted(noise=0, vm=factor), better))
        for factor, better in ((2, "lower"), (1 / 8, "higher"), (np.nan, "lower"))
    ]
    found = analysis.geometric_mean(pd.concat(tables))
    assert found.loc["vm"].tolist() == pytest.approx([4, 2])
