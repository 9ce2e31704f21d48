"""The notebooks on one topic each, without a kernel, on stores that the sample is not like."""

import re
from dataclasses import replace

import pandas as pd
import pytest
import yaml

import chpce_lab as lab
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.exchange.labels import Labels
from chpce_lab.report import display, metric_selection
from chpce_lab.study import load_study
from support import ROOT, reference_file
from support.campaigns import cells_of, empty_store, imported_store, values
from support.notebooks import TOPICS, add_answer, record_shown, run_cells
from support.stores import fill_store, metric

ODD = r"$\x{ <b>&"


@pytest.fixture
def shown(monkeypatch):
    return record_shown(monkeypatch)


@pytest.fixture
def quickly(monkeypatch):
    """Draw one figure of each selection, and lay out its text without making a picture."""
    monkeypatch.setattr(metric_selection, "MOST_FIGURES", 1)
    monkeypatch.setattr(display, "_as_png", lambda figure: figure.draw_without_rendering() or b"")


def topic(number):
    return next(path for path in TOPICS if path.name.startswith(number))


def test_every_hint_is_a_valid_study_and_names_only_studies_that_have_its_setting(
    tmp_path, shown, monkeypatch
):
    store = empty_store(tmp_path / "store")
    monkeypatch.chdir(tmp_path)
    for name in ("solver", "in.lj"):
        (tmp_path / name).touch(0o755)
    hints = set()
    for path in TOPICS:
        shown.clear()
        run_cells(path, store=store)
        assert "absent" in dict(shown), path
        hints |= {text for kind, text in shown if kind == "absent" and "no results" in text}
    assert len(hints) > 20
    for hint in hints:
        sentence, _, lines = hint.partition("\n")
        entry = yaml.safe_load(lines)
        envs = entry.pop("environments", {})
        own = load_study(
            {"benchmarks": ["micro-gups"], "environments": {"baremetal": {}, **envs}, **entry}
        )
        varied = {key for env in envs.values() for key, v in env.items() if isinstance(v, list)}
        for name in re.findall(r"data/studies/\S+\.yml", sentence):
            study = yaml.safe_load((ROOT / name).read_text())
            has = {key for env in study["environments"].values() for key in env} if varied else {}
            assert varied <= set(has), hint
        assert own.workloads
    (models,) = (hint for hint in hints if "Nehalem" in hint)
    assert "paper-e" in models
    assert "paper-b" not in models


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("envs", [("docker-host",), ("docker-host", "docker-bridge")])
def test_one_environment_or_two_with_odd_names_are_drawn(envs, tmp_path, shown, quickly):
    usual = [
        *cells_of("startup", envs, metrics={"start": metric("ms")}),
        *cells_of("hpl", envs, name=f"hpl{ODD}"),
        *cells_of("micro-p2p", envs, (2,), metrics={"latency": metric("us")}),
        *cells_of("command", envs, name=ODD, metrics={ODD: metric(ODD), "threads_": metric()}),
    ]
    cells = {cell.id: replace(cell, env=cell.env + ODD) for cell in usual}
    original = {cell.id: cell for cell in usual}
    fill_store(tmp_path, [*cells.values()], lambda cell, rep: values(original[cell.id], rep), 6)
    add_answer(tmp_path, [*cells.values()][-1], ODD)
    for number in ("01", "02", "04", "08", "10", "13"):
        shown.clear()
        run_cells(topic(number), store=tmp_path)
        is_drawn = any(kind == "figure" for kind, _ in shown)
        assert is_drawn == (number != "08" or len(envs) > 1), number
    assert f"is {ODD}: set. It accounts for 90% (0% to 100%) of the gap." in dict(shown)["result"]


@pytest.mark.slow
def test_imported_results_are_drawn_and_called_unpaired(tmp_path, shown, quickly):
    store = imported_store(tmp_path)
    for number in ("02", "03", "04", "05", "08", "09", "10", "12", "13"):
        shown.clear()
        run_cells(topic(number), store=store)
        said = " ".join(text for kind, text in shown if kind == "result")
        has_results = number in ("02", "03", "04")
        assert ("figure" in dict(shown)) == ("kvm (unpaired) is slower" in said) == has_results


@pytest.mark.slow
def test_the_counter_page_shows_public_hardware_counts(tmp_path, shown):
    """The two perf logs are of different programs, so only the arithmetic is of interest."""
    papi = reference_file("corpus/papi/v7-l2-dcm-32ranks")
    logs = {
        "native": [papi, reference_file("corpus/perf/human-arm-taskclock-no-unit.txt")],
        "other": [reference_file("corpus/perf/human-spanish-locale-slurm.out")],
    }
    for env, paths in logs.items():
        import_paths(paths, tmp_path / "store", ImportOptions(labels=Labels(env=env)))
    run_cells(topic("06"), store=tmp_path / "store", out=tmp_path)

    def saved(name, key):
        return pd.read_csv(tmp_path / f"{name}.csv").set_index(key)

    l2_misses = lab.read(papi).query("metric == 'PAPI_L2_DCM'")["value"].sum()
    assert saved("papi-cache-misses", "cache").loc["L2 data", "value"] == l2_misses
    l1 = saved("perf-cache-misses", "cache").loc["L1 data"]
    assert (l1["value"], l1["source"], l1["simulated"]) == (420_769_988, "hardware", False)
    # As perf itself printed them.
    rates = saved("perf-rates", "quantity")["native"]
    assert (round(rates["ipc"], 2), round(100 * rates["l1d_miss_rate"], 2)) == (0.82, 0.69)
    faults = saved("perf-events", ["event", "env"])["value"]["page faults"]
    assert faults.to_dict() == {"native": 28_740, "other": 1_463}
    conclusion = shown[-1][1]
    assert "papi: only native has counters" in conclusion
    assert "perf: Against native, other has" in conclusion
    assert "simulated" not in conclusion
