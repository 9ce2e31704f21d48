"""Claims along threads, block sizes and machines, from timings, counters and profiles."""

import pytest

from analysis.claims.machines import HOST, judged, synthetic
from chpce_lab.store.writer import Writer
from support.profiles import add_instrumented, tau_text

SECTIONS = {"hpccoutf.txt": "Begin of StarDGEMM section.\nBegin of Summary section.\n"}
GRIND = "events: Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw\nfn=f\n1 {0}\nsummary: {0}\n"


def test_dgemm_turns_at_eight_threads_on_power_alone(tmp_path):
    rates = {4: 10, 8: 14, 64: 12}
    places = [{"arch": arch, "threads": n} for arch in ("x86_64", "ppc64le") for n in rates]
    store = synthetic(
        tmp_path, "hpcc:StarDGEMM_Gflops", {"a": HOST}, lambda cell: rates[cell.threads], places
    )
    outcomes = [
        judged(store, f"A-threads-dgemm-{key}")["outcome"]
        for key in ("power-few", "power-many", "x86")
    ]
    assert outcomes == ["holds", "holds", "contradicted"]


def test_block_sizes_from_best_to_worst(tmp_path):
    rates = {0: 500, 16: 50, 64: 100, 256: 80}
    places = [{"parameters": {"block": block}, "swept": ["block"]} for block in rates]
    store = synthetic(
        tmp_path, "micro-dgemm:dgemm", {"a": HOST}, lambda c: rates[c.parameters["block"]], places
    )
    row = judged(store, "A-block-x86")
    assert (row["outcome"], row["estimate"]) == ("holds", pytest.approx(0.5, abs=0.01))
    assert "block 64 to 16" in row["why"]


def instrumented(path, instrument, files, places, details=None):
    store = synthetic(path, "hpcc:HPL_Tflops", {"a": HOST}, lambda _: 1, places, rounds=1)
    with Writer(path) as writer:
        for cell in store.results("mine").cells.values():
            for rep in range(5):
                add_instrumented(writer, cell, instrument, files(cell, rep), details, SECTIONS)
    return store


def papi(cell, rep):
    l1, l3 = 1000 * cell.threads + rep, (820 if "ppc" in cell.arch else 1000) + rep
    counts = {"L1_DCM": l1, "L3_DCM": l3}
    lines = (f"PAPI_{name}\t{phase}\t{n}\n" for name, n in counts.items() for phase in (0, 1, 2))
    return {"papi.0": "".join(lines), "phases.0": "1\n2\n"}


@pytest.mark.parametrize(("emulated", "outcome"), [(False, "holds"), (True, "no data")])
def test_hardware_counters_by_threads_and_machine(tmp_path, emulated, outcome):
    places = [{"threads": 1}, {"threads": 2}, {"arch": "ppc64le", "emulated": emulated}]
    store = instrumented(tmp_path, "papi", papi, places)
    row = judged(store, "A-threads-dgemm-misses")
    assert (row["outcome"], row["estimate"]) == ("holds", pytest.approx(1, abs=0.01))
    assert judged(store, "A-l3-misses")["outcome"] == outcome


def test_simulated_misses_are_no_evidence(tmp_path):
    def files(cell, rep):
        return {"cachegrind.0.7": GRIND.format(f"1000 0 0 300 {30 * cell.threads + rep} 3 100 9 1")}

    places = [{"threads": 1}, {"threads": 2}]
    store = instrumented(tmp_path, "cachegrind", files, places, {"last_level": "L2"})
    row = judged(store, "A-threads-dgemm-misses")
    assert row["outcome"] == "no data"
    assert "Simulated results are no evidence" in row["why"]


def test_the_share_of_time_in_mpi(tmp_path):
    def files(cell, rep):
        waits = (10 if cell.threads == 1 else 40) + rep / 100
        rows = [("MPI_Init()", 1, 500), ("MPI_Recv()", 9, waits), ("solve", 1, 100 - waits)]
        return {"profile.0.0.0": tau_text([(n, calls, s * 1e6, s * 1e6) for n, calls, s in rows])}

    store = instrumented(tmp_path, "tau", files, [{"threads": 1}, {"threads": 2}])
    row = judged(store, "A-threads-mpi-share")
    assert row["outcome"] == "holds"
    assert row["measured"].endswith("from 10.02 and 40.02 %")
