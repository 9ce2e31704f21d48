import numpy as np
import pytest
import xarray as xr


@pytest.fixture
def rate():
    """GFLOP/s of 10 a thread, halved in the VM. The five runs lie 0, ±1 and ±2% off the median."""
    coords = {"env": ["baremetal", "vm"], "arch": ["x86_64", "ppc64le"], "threads": [1, 2, 4]}
    typical = np.einsum("e,a,t->eat", [1, 0.5], [1, 3], [10, 20, 40])
    values = typical[..., None] * np.array([1, 1.01, 0.99, 1.02, 0.98])
    attrs = {"units": "GFLOP/s", "better": "higher", "benchmark": "hpl", "tool": "hpl"}
    return xr.DataArray(values, coords, (*coords, "rep"), "gflops", attrs)
