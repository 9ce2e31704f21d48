import math
import mmap

import pytest

import chpce_lab as lab
from chpce_lab.profiles import Counters, count
from chpce_runners.instruments.events import split_passes

EVENTS = ("cpu", "l1d_misses", "l2d_misses", "l3d_misses", "itlb_misses")
COUNTS = {
    "cycles": 4000,
    "instructions": 8000,
    "stall_cycles": 1000,
    "l1d_misses": 160,
    "l2d_misses": 40,
}


def test_a_block_counts_the_pages_that_it_touches(libpapi):
    with mmap.mmap(-1, 2000 * mmap.PAGESIZE) as pages:
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        with Counters("page_faults", "PAPI_L1_DCM", "NO_SUCH_EVENT") as counted:
            pages[:: mmap.PAGESIZE] = b"x" * 2000
    assert counted["perf::PAGE-FAULTS"] == pytest.approx(2000, rel=0.05)
    assert counted.sources["page_faults"] == "software"
    assert math.isnan(counted["NO_SUCH_EVENT"])
    assert counted.unavailable["NO_SUCH_EVENT"]
    # Listed by PAPI either way, but only some machines can count it.
    assert (counted["l1d_misses"] > 0) != ("l1d_misses" in counted.unavailable)


def test_counters_are_released_after_an_error_and_refuse_nesting(libpapi):
    with pytest.raises(lab.LabError, match="outer"), Counters("cpu_time"), Counters("cpu_time"):
        pass
    with Counters("cpu_time") as counted:
        sum(range(100_000))
    assert 0 < counted["cpu_time"] < 60


def test_a_block_multiplexes_only_what_does_not_fit(small_pmu):
    with Counters("cycles", "instructions", "itlb_misses") as two:
        pass
    assert two.sources == {"cycles": "hardware", "instructions": "hardware"}
    with Counters(*EVENTS) as many:
        pass
    assert many.sources == dict.fromkeys(COUNTS, "multiplexed")


def test_a_function_is_repeated_for_events_that_do_not_fit(small_pmu):
    calls = []
    counted = count(lambda: calls.append(1), *EVENTS)
    assert len(calls) >= 3  # Five events were counted, on two counters.
    assert {name: counted[name] for name in counted.sources} == COUNTS
    assert set(counted.sources.values()) == {"hardware"}
    assert counted.unavailable == {
        "l3d_misses": "it stayed at zero",
        "itlb_misses": "No such event",
    }


def test_an_event_that_stops_its_set_loses_only_itself():
    assert split_passes("abc", lambda some: [] if "b" in some else some) == [["a"], ["c"]]


def test_without_papi_the_error_has_a_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("CHPCE_PAPI", str(tmp_path / "libpapi.so"))
    with pytest.raises(lab.LabError, match="Correct or unset it"):
        Counters()
