"""What the notebooks call, without a kernel."""

import itertools
import json
from dataclasses import replace

import pytest

import chpce_lab as lab
from chpce_lab import LabError, plots
from chpce_lab.analysis.table import phrases
from chpce_lab.report import Page
from chpce_lab.report.content.cache_fit import cache_sentences
from chpce_lab.report.selection.arrays import beside_baseline, side_by_side
from chpce_lab.report.selection.sweeps import sweep_of
from chpce_lab.report.site.notebooks import collect
from chpce_lab.shipped import shipped
from chpce_lab.store.records import Context
from chpce_lab.store.writer import Writer
from support.campaigns import cells_of, imported_store, values
from support.notebooks import record_shown
from support.stores import add_round, fill_store, make_cell
from support.stores import metric as declared


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    networks = ("baremetal", "chpce", "docker-host", "docker-bridge")
    cells = [
        *cells_of("micro-stream", threads=(1, 2), name="my-memory"),
        *cells_of("micro-stream", ("baremetal", "chpce"), arch="ppc64le", name="my-memory"),
        *cells_of("micro-dgemm", threads=(1, 2)),
        *cells_of("micro-p2p", networks, (2,)),
    ]
    path = tmp_path_factory.mktemp("store")
    return fill_store(path, cells, values, 10, peak_gflops={"x86_64": 20})


@pytest.fixture
def shown(monkeypatch):
    return record_shown(monkeypatch)


def test_benchmarks_are_found_by_their_tool_and_bare_tools_give_the_headline(store):
    page = Page(store)
    assert [(m.attrs["benchmark"], m.name) for m in page.find("micro-stream")] == [
        ("my-memory", "triad")
    ]
    assert [m.name for m in page.find("*-stream:ADD", "micro-stream:*")] == [
        "add",
        "copy",
        "scale",
        "triad",
    ]


def test_a_selection_keeps_the_baseline_and_every_envs_look(store):
    page = Page(store, envs="vm", arch="x86_64", threads="2")
    (metric,) = page.find("micro-stream")
    assert {d: metric[d].values.tolist() for d in ("env", "arch", "threads")} == {
        "env": ["baremetal", "vm"],
        "arch": ["x86_64"],
        "threads": [2],
    }
    assert set(page.verdicts["env"]) == {"vm"}
    assert page.styles == Page(store).styles


def test_a_selection_that_leaves_results_out_says_so(store, shown):
    page = Page(store, envs="vm", threads=1)
    page.find("micro-p2p").draw()
    page.among("network", "micro-p2p")
    page.find("micro-dgemm", over="threads")
    Page(store, arch="ppc64le", threads=2).absent(["micro-stream"])
    page.find("micro-gups")
    *left_out, (_, unmeasured) = shown
    assert left_out[0][1].startswith("The selection (envs = vm; threads = 1) leaves out")
    assert [(kind, text[:13]) for kind, text in left_out] == [("absent", "The selection")] * 4
    assert unmeasured.startswith("This store has no results")


def test_a_typo_in_a_selection_is_refused(store):
    with pytest.raises(LabError, match="Did you mean 'chpce'"):
        Page(store, envs=["chpc"])
    with pytest.raises(LabError, match="Did you mean 'median'"):
        Page(store, summary="medain")


def test_sentences_follow_the_data_and_the_baseline(store, shown):
    Page(store, baseline="vm", envs="chpce", threads=1).find("micro-dgemm").draw()
    (_, title), (_, sentence), (_, meaning) = shown
    assert title.startswith("DGEMM performance (micro-dgemm)")
    assert meaning.startswith("vm: ")
    assert "virtual machine, CPU model max" in meaning
    assert sentence.startswith("chpce (emulated baseline) is faster than vm: -2")


def test_an_absent_figure_names_the_study_that_would_fill_it(store, shown):
    assert not Page(store).find("micro-gups").draw().peaks("Best").plots
    ((kind, text),) = shown
    assert kind == "absent"
    assert "data/studies/" in text
    assert text.endswith("benchmarks: [micro-gups]")


def test_the_peak_table_has_the_best_position_and_its_share_of_peak(store, shown, tmp_path):
    Page(store, out=tmp_path).find("micro-dgemm").peaks("Best")
    head, baremetal, *_ = (tmp_path / "best.csv").read_text("utf-8-sig").splitlines()
    row = dict(zip(head.split(","), baremetal.split(","), strict=True))
    assert (row["env"], row["at"]) == ("baremetal", "2 threads")
    assert float(row["best"]) == pytest.approx(10 * 2**0.7, rel=0.01)
    assert float(row["share of peak"]) == pytest.approx(float(row["best"]) / 20)


def test_the_largest_position_is_each_archs_own(store):
    (metric,) = Page(store).find("micro-stream").at_largest("threads")
    measured = metric.sel(env="baremetal").count("rep").to_series()
    assert set(measured[measured > 0].index) == {("x86_64", 2), ("ppc64le", 1)}


def test_only_the_envs_that_differ_in_a_setting_stand_beside_the_baseline(store):
    (metric,) = Page(store).among("network", "micro-p2p:latency")
    assert metric["env"].values.tolist() == ["baremetal", "docker-host", "docker-bridge"]


def test_a_setting_that_is_left_out_has_its_default():
    def vm(name, **settings):
        return make_cell(name, runtime="qemu", settings=settings)

    cells = [make_cell("baremetal", runtime="baremetal"), vm("a"), vm("b", nic="rtl8139")]
    assert sweep_of("nic", cells, "baremetal").values == {"a": "virtio", "b": "rtl8139"}
    assert sweep_of("cpu", cells, "baremetal") is None


@pytest.mark.parametrize("notebook", collect([]), ids=lambda notebook: notebook.name)
def test_a_shipped_notebook_has_one_parameters_cell_and_no_outputs(notebook):
    cells = json.loads(notebook.text)["cells"]
    assert sum("parameters" in cell["metadata"].get("tags", ()) for cell in cells) == 1
    assert notebook.parameters >= {"store", "baseline", "envs", "arch", "threads", "out"}
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_each_study_of_a_store_keeps_its_own_baseline(tmp_path):
    fill_store(tmp_path, cells_of("micro-dgemm"), values, name="one")
    networks = cells_of("micro-stream", ("docker-host", "docker-bridge", "docker-overlay"))
    page = Page(fill_store(tmp_path, networks, values, name="two"), envs="vm,docker-bridge")
    found = page.find("micro-dgemm", "micro-stream")
    assert [(m.attrs["baseline"], *m["env"].values) for m in found] == [
        ("baremetal", "baremetal", "vm"),
        ("docker-host", "docker-host", "docker-bridge"),
    ]
    assert next(iter(page.styles)) == "baremetal"


def test_each_fabric_gets_its_own_figure_of_the_network_modes(tmp_path, shown):
    baremetal, container = cells_of("micro-p2p", ("baremetal", "chpce"), (2,))
    cells = [baremetal]
    for fabric, network in itertools.product(("eth0", "ib0"), ("host", "bridge")):
        env, settings = f"{network}-{fabric}", {"fabric": fabric, "network": network}
        cells.append(replace(container, id=env, env=env, settings=settings))
    store = fill_store(tmp_path, cells, lambda cell, rep: values(baremetal, rep), 2)
    found = Page(store).among("network", "micro-p2p:latency").for_each("fabric").draw("size")
    for plot, name in zip(found.plots, ("eth0", "ib0"), strict=True):
        assert f"latency, fabric {name}" in plot.title
        assert set(plot.data["env"]) == {"baremetal", f"host-{name}", f"bridge-{name}"}


def test_the_sentences_below_a_figure_cover_every_size_in_it(store, shown):
    (metric,) = Page(store, envs="docker-bridge").find("micro-p2p:latency").draw("size")
    assert f"of {metric.sizes['size']} results" in dict(shown)["result"]


def test_the_baseline_is_left_out_where_it_stands_alone(store):
    (metric,) = Page(store).find("micro-stream")
    assert beside_baseline(metric, ["vm"])["arch"].values.tolist() == ["x86_64"]


def test_only_the_sample_is_called_the_sample(store, shown):
    Page(store).warn_of_sample()
    page = Page(shipped("data") / "sample")
    page.warn_of_sample()
    page.warn_of_sample()
    assert [kind for kind, _ in shown] == ["warning"]


def worded(table):
    rows = table.to_dict("records")
    return {(r["metric"], r["env"], r["against"], r["threads"]): phrases.phrase(r) for r in rows}


def with_a_failure(path):
    def failing(cell, rep):
        return None if (cell.env, cell.threads, rep) == ("chpce", 2, 3) else values(cell, rep)

    return fill_store(path, cells_of("micro-stream", threads=(1, 2)), failing, 12)


def with_a_timeout(path):
    store = fill_store(path, cells := cells_of("micro-stream"), values, 12)
    with Writer(path) as writer:
        add_round(writer, cells[:2], lambda cell: None, status="timeout")
    return store


def with_two_baselines(path):
    fill_store(path, cells_of("micro-stream"), values, 12, name="one")
    networks = cells_of("micro-stream", ("docker-host", "docker-bridge"))
    return fill_store(path, networks, values, 12, name="two", margin=0.3)


@pytest.mark.parametrize(
    "make", [with_a_failure, with_a_timeout, with_two_baselines, imported_store]
)
def test_a_metric_by_itself_has_the_verdicts_of_its_whole_store(make, tmp_path):
    page = Page(make(tmp_path))
    found, whole = page.find("micro-stream:triad", "hpcc:PTRANS_time"), worded(page.verdicts)
    own = worded(found.verdicts())
    assert own
    assert own == {key: text for key, text in whole.items() if key[0] in ("triad", "PTRANS_time")}


def test_a_row_that_lost_trials_on_one_side_is_not_called_equivalent(tmp_path, shown):
    page = Page(with_a_failure(tmp_path), envs="chpce", threads=2)
    (triad,) = page.find("micro-stream")
    verdicts = lab.compare(triad)
    page.present(triad, plots.results(triad), verdicts)
    assert verdicts["verdict"].tolist() == ["equivalent"]
    assert dict(shown)["result"].startswith("chpce is undecided")
    assert "1 of 12 trials failed" in dict(shown)["warning"]


def test_of_many_metrics_the_worst_and_the_headline_are_drawn_and_all_are_listed(tmp_path, shown):
    metrics = {f"m{n}": declared(headline=n == 0) for n in range(100)}

    def costs(cell, rep):
        return [[f"m{n}", (1 + n * (cell.env == "vm")) * (1 + rep / 100)] for n in range(100)]

    cells = [make_cell(env, metrics=metrics) for env in ("native", "vm")]
    page = Page(fill_store(tmp_path / "store", cells, costs, 6), out=tmp_path)
    drawn = [metric.name for metric in page.own_programs().top()]
    assert drawn == [*(f"m{n}" for n in range(99, 88, -1)), "m0"]
    assert dict(shown)["note"].startswith("Only 12 of these 100 metrics are drawn")
    assert len((tmp_path / "solver-all-metrics.csv").read_text().splitlines()) == 101


@pytest.mark.parametrize(
    ("tool", "parameters", "cache", "expected"),
    [
        ("hpcc", {"n": 1000}, 32, "has 2.54 MiB. That fits into the last-level cache of 32 MiB"),
        ("micro-stream", {"array_size": 2**26}, 32, "64 MiB, under 4 times the last-level cache"),
        ("micro-stream", {"array_size": 2**28}, 32, "8 times the last-level cache of 32 MiB, so"),
        ("micro-gups", {"table_size": 2**20}, 0, "1 MiB. The results do not record the caches"),
        ("stream", {}, 32, "do not record the size of its data"),
    ],
)
def test_whether_data_leave_the_cache_is_told_from_the_results(
    tool, parameters, cache, expected, tmp_path
):
    context = Context(node={"last_cache_total": cache * 2**20})
    page = Page(fill_store(tmp_path, cells_of(tool, parameters=parameters), values, 1, context))
    (sentence,) = cache_sentences(page, page.find("*:*triad", "micro-gups"))
    assert expected in sentence


def test_metrics_side_by_side_are_named_by_what_they_share(store):
    dataset, *_ = Page(store).find("micro-stream:*").datasets()
    joined = side_by_side(dataset, "kernel")
    assert joined.long_name == "Bandwidth"
    assert joined.sel(kernel="add", drop=True).variable.equals(dataset["add"].variable)


def test_the_simple_form_of_a_metric_has_real_results_and_marks_emulated_ones(store):
    triad = Page(store, baseline="chpce").find("micro-stream").first("threads")
    assert triad.dims == ("env", "threads", "rep")
    assert triad["env"].values.tolist() == ["chpce", "baremetal", "vm (emulated)"]
    assert (triad.title, triad.label) == (
        "Triad bandwidth (my-memory, x86_64)",
        "Triad bandwidth (GB/s)",
    )
