"""The second process of `run` and `ab`. Each case runs in a Python that has no threads yet."""

import subprocess
import sys

START = """
import os, signal, sys
from chpce_lab.cli.common.analysis_process import AnalysisProcess, load_xarray
"""


def printed(code):
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.split()


def test_the_work_is_done_elsewhere_unless_that_process_is_gone():
    code = """
with AnalysisProcess() as analysis:
    print(analysis.call(os.getpid) != os.getpid(), "pandas" in sys.modules, flush=True)
with AnalysisProcess("no_such_module") as analysis:
    analysis.wait_until_idle()
    print(analysis.call(os.getpid) == os.getpid())
"""
    assert printed(code) == ["True", "False", "True"]


def test_it_ends_with_a_killed_parent():
    # The output's pipe stays open for as long as either process lives.
    code = """
with AnalysisProcess():
    print("started", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert printed(code) == ["started"]


def test_xarray_loads_no_other_arrays_and_units_still_convert():
    code = """
load_xarray()
import xarray
from chpce_lab.store.units import convert
xarray.DataArray([1.0], {"env": ["a"]}).median()
print(bool({"dask.array", "pint", "scipy"} & sys.modules.keys()), convert(2500, "MB/s", "GB/s"))
"""
    assert printed(code) == ["False", "2.5"]
