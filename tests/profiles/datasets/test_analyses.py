"""Datasets and analyses, on synthetic output whose answers are known."""

import json
from dataclasses import replace

import pytest
import typer
from typer.testing import CliRunner

import chpce_lab as lab
from chpce_lab.analysis.counters import counter_rates, counter_totals, memory_contention
from chpce_lab.analysis.explain import explain
from chpce_lab.analysis.profiles import exclusive_time, load_imbalance, mpi_time, time_shares
from chpce_lab.cli import explain as command
from chpce_lab.profiles import available, counters, profile
from chpce_lab.store.writer import Writer
from support.profiles import add_instrumented, tau_text
from support.stores import fill_store, make_cell

GRIND = "events: Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw\nfn=f\n1 {0}\nsummary: {0}\n"
SECTIONS = {"hpccoutf.txt": "Begin of HPL section.\nBegin of Summary section.\n"}


def papi(**counts):
    return "".join(f"PAPI_{name}\t0\t{value}\n" for name, value in counts.items())


def tau(rank, slow, rep):
    """Rank 1 computes for 3 s, and rank 0 for 1 s and then waits. `slow` adds to rank 1's work."""
    phase = ".TAU application => chpce phase 1"
    context = f"{phase} => [CONTEXT] chpce phase 1 => [SAMPLE]"
    work, wait = (3 + slow + rep / 100, 0) if rank else (1, 2 + slow + rep / 100)
    rows = [
        ("MPI_Init()", 1, 5),
        ("MPI_Send()", 10, 1),
        ("MPI_Barrier()", 1, wait),
        ("chpce phase 1", 1, work),
        (f"{phase} => MPI_Send()", 5, 0.5),
        (f"{phase} => MPI_Barrier()", 1, wait),
        (f"{context} [bold]solve [{{a.c}} {{0}}]", 9, work),
        (f"{phase} => MPI_Send() => [CONTEXT] MPI_Send() => [SAMPLE] memcpy [{{}} {{0}}]", 9, 0.5),
    ]
    return tau_text([(name, calls, s * 1e6, s * 1e6) for name, calls, s in rows])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store")
    cells = [make_cell(env, threads=n) for n in (1, 2) for env in ("native", "vm")]
    fill_store(path, cells, lambda cell, rep: [["elapsed", 1.0]], rounds=2)
    with Writer(path) as writer:
        for cell, rep in ((cell, rep) for cell in cells for rep in range(3)):
            n, slow = cell.threads, 2 * (cell.env == "vm")
            files = {f"profile.{r}.0.0": tau(r, slow, rep) for r in range(n)}
            files |= {f"phases.{r}": "1\n2\n" for r in range(n)}
            add_instrumented(writer, cell, "tau", files, beside=SECTIONS)
            text = papi(TOT_INS=8000, TOT_CYC=2000 + 2000 * n, RES_STL=1000 * n, L1_DCM=80)
            text = "PAPI_L1_DCM\tunavailable\tNo such event\n" if slow else text
            text += f"perf::PAGE-FAULTS\t0\t{1000 * (1 + slow) + rep}\nPAPI_TLB_DM\t0\t0\n"
            add_instrumented(writer, cell, "papi", {f"papi.{r}": text for r in range(n)})
        for cell in cells[2:]:
            files = {"cachegrind.0.7": GRIND.format("1000 0 0 300 30 3 100 10 1")}
            add_instrumented(writer, cell, "cachegrind", files, {"last_level": "L2"})
    return lab.open_store(path)


def column(table, key, value="value", **where):
    for name, wanted in where.items():
        table = table[table[name] == wanted]
    return dict(zip(table[key], table[value], strict=True))


def test_instrumented_trials_are_in_no_verdict(store):
    assert store.dataset("solver").sizes["rep"] == 2
    assert available(store).to_numpy().tolist() == [["solver", True, True]]


def test_what_was_not_counted_is_missing_and_envs_share_a_source_where_they_can(store):
    dataset = counters(store, "solver")
    assert "dtlb_misses" not in dataset["event"]
    misses = dataset.sel(event="l1d_misses", arch="x86_64")
    assert misses["source"].to_numpy().tolist() == [["hardware", "simulated"], ["", "simulated"]]
    assert misses["value"].sel(env="vm", threads=1).isnull().all()
    assert "In vm: PAPI could not count l1d_misses: No such event." in dataset.attrs["notes"]
    measured = counter_totals(counters(store, "solver", source="hardware", threads=2))
    assert column(measured, "env", event="l1d_misses") == {"native": 160}
    assert column(measured, "env", "per_rank", event="l1d_misses") == {"native": 80}


def test_rates_and_contention(store):
    rates = counter_rates(counters(store, "solver"))
    assert column(rates, "quantity", env="native", threads=1) == {
        "l1d_mpki": 10,
        "ipc": 2,
        "stall_share": 0.25,
    }
    assert column(rates, "quantity", env="vm", threads=2)["l2d_miss_rate"] == 0.1
    assert set(rates.query("env == 'vm'")["source"]) == {"simulated"}
    contention = memory_contention(counters(store, "solver", source="hardware"))
    assert column(contention, "threads", "ratio") == {1: 0, 2: 0.25}
    assert memory_contention(counters(store, "solver", source="simulated")).empty


def test_samples_and_paths_are_not_counted_twice(store):
    dataset = profile(store, "solver", env="native", threads=2)
    times = exclusive_time(dataset)
    in_both = {"[bold]solve": 4.01, "MPI_Barrier": 2.01}
    whole = {"MPI_Init": 10, "MPI_Send": 2, **in_both}
    assert column(times, "function", phase="all") == pytest.approx(whole)
    assert column(times, "function", phase="HPL") == pytest.approx({"MPI_Send": 1, **in_both})
    assert list(exclusive_time(dataset.sel(phase="HPL"), top=1)["function"]) == ["[bold]solve"]


def test_shares_mpi_time_and_imbalance(store):
    dataset = profile(store, "solver", env="native", threads=2, phase="all")
    shares = column(time_shares(dataset), "category", "share")
    assert shares == pytest.approx(
        {"compute": 0.5, "communication": 0.25, "synchronisation": 0.25}, abs=0.001
    )
    assert column(mpi_time(dataset), "call", rank=1) == {"MPI_Init": 5, "MPI_Send": 1}
    assert column(mpi_time(dataset), "rank", "calls", call="MPI_Send") == {0: 10, 1: 10}
    (row,) = load_imbalance(dataset).itertuples()
    assert (row.imbalance, row.slowest_rank) == (pytest.approx(0.5, abs=0.01), 1)


def test_explain_puts_slower_work_before_the_waiting_that_it_causes(store):
    table = explain(store, "solver", "vm", threads=2)
    assert list(table["name"][:2]) == ["[bold]solve", "MPI_Barrier"]
    assert table.loc[0, ["gap", "share", "clear"]].tolist() == pytest.approx([1, 0.5, True])
    assert table.query("kind == 'counter'")["name"].iloc[0] == "page_faults"
    assert "cycles" not in set(table["name"])


def test_the_command_prints_names_as_they_are(store):
    app = typer.Typer()
    app.command()(command.explain)
    arguments = ["vm", "--store", str(store.path), "--select", "threads=2"]
    shown = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert shown.index("[bold]solve") < shown.index("MPI_Barrier") < shown.index("page_faults")
    assert "simulated" in shown
    rows = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["rows"]
    assert (rows[0]["name"], rows[0]["source"]) == ("[bold]solve", "software")


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda store: counters(store, "solvr"), "Did you mean 'solver'"),
        (lambda store: counters(store, "solver", thread=2), "Did you mean 'threads'"),
        (lambda store: counters(store, "solver", source="simulate"), "Did you mean 'simulated'"),
        (lambda store: profile(store, "solver", phase="hpl"), "Did you mean 'HPL'"),
        (lambda store: profile(store, "solver", "l1_misses"), "Did you mean 'l1._misses'"),
        (lambda store: explain(store, "solver", "vn"), "Choose from: native, vm"),
        (lambda store: explain(store, "solver", "native"), "is the baseline"),
        (lambda store: counter_totals(store.dataset("solver")), r"profiles\.counters"),
    ],
)
def test_mistakes_get_a_remedy(store, call, remedy):
    with pytest.raises(lab.LabError, match=remedy):
        call(store)


def test_a_damaged_trial_is_left_out_and_named(tmp_path):
    with Writer(tmp_path) as writer:
        for text in (papi(TOT_INS=5), "PAPI_TOT_INS\t0\t5x\n"):
            add_instrumented(writer, make_cell("native"), "papi", {"papi.0": text})
    dataset = counters(tmp_path, "solver")
    assert dataset["value"].item() == 5
    assert "papi.0, line 1" in dataset.attrs["notes"]
    with pytest.raises(lab.LabError, match="Add tau"):
        profile(tmp_path, "solver")


def test_a_sum_over_some_of_the_ranks_never_passes_for_the_whole(tmp_path):
    with Writer(tmp_path) as writer:
        cell = replace(make_cell("native"), ranks=2)
        add_instrumented(writer, cell, "papi", {"papi.0": papi(TOT_INS=5)})
    with pytest.raises(lab.LabError, match="only 1 of its 2 ranks"):
        counters(tmp_path, "solver")
