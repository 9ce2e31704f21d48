"""What the notebooks call, without a kernel."""

import itertools
import json
from dataclasses import replace

import pytest

from chpce_lab import LabError
from chpce_lab.report import Page, display
from chpce_lab.report.selection.arrays import beside_baseline
from chpce_lab.report.selection.sweeps import sweep_of
from chpce_lab.report.site.notebooks import collect
from chpce_lab.shipped import shipped
from support.campaigns import cells_of, values
from support.stores import fill_store, make_cell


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
    """The kind and plain text of all that is shown."""
    things = []

    def record(content, kind, *_, **__):
        things.append((kind, content["text/plain"]))

    monkeypatch.setattr(display, "_display", record)
    return things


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


def test_a_selection_that_matches_nothing_shows_no_results(store, shown):
    Page(store, arch="ppc64le", threads=2).find("micro-stream").draw()
    assert [kind for kind, _ in shown] == ["absent"]


def test_a_typo_in_a_selection_is_refused(store):
    with pytest.raises(LabError, match="Did you mean 'chpce'"):
        Page(store, envs=["chpc"])
    with pytest.raises(LabError, match="Did you mean 'median'"):
        Page(store, summary="medain")


def test_sentences_follow_the_data_and_the_baseline(store, shown):
    Page(store, baseline="vm", envs="chpce", threads=1).find("micro-dgemm").draw()
    (_, title), (_, sentence) = shown
    assert title == "micro-dgemm: dgemm"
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
    assert {plot.title: set(plot.data["env"]) for plot in found.plots} == {
        f"micro-p2p: latency, fabric {name}": {"baremetal", f"host-{name}", f"bridge-{name}"}
        for name in ("eth0", "ib0")
    }


def test_the_sentences_below_a_figure_cover_every_size_in_it(store, shown):
    (metric,) = Page(store, envs="docker-bridge").find("micro-p2p:latency").draw("size")
    assert f"of {metric.sizes['size']} results" in shown[-1][1]


def test_the_baseline_is_left_out_where_it_stands_alone(store):
    (metric,) = Page(store).find("micro-stream")
    assert beside_baseline(metric, ["vm"])["arch"].values.tolist() == ["x86_64"]


def test_only_the_sample_is_called_the_sample(store, shown):
    Page(store).warn_of_sample()
    Page(shipped("data") / "sample").warn_of_sample()
    assert [kind for kind, _ in shown] == ["warning"]
