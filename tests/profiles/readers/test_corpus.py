"""The readers on public output of TAU, perf and PAPI."""

import json
import re
import subprocess
from collections import Counter

import numpy as np
import pytest

import chpce_lab as lab
from chpce_lab.profiles import available, counters, profile
from chpce_lab.profiles.readers.tau.names import parse_name
from support import reference_file
from support.commands import chpce

_TAU_COLUMNS = {"Excl": "exclusive", "Incl": "inclusive", "Calls": "calls"}


def expectations(kind):
    entries = json.loads(reference_file("corpus/manifest.json").read_text())
    found = [
        (reference_file(f"corpus/{entry['path']}"), expected)
        for entry in entries
        if entry["format"] == kind
        for expected in entry["expect"]
    ]
    assert found
    return found


def test_tau_profiles_give_their_values():
    for folder, expected in expectations("tau"):
        dataset = lab.read_profile(folder)
        above, _, file = expected["file"].rpartition("/")
        _, rank, _, thread = file.split(".")
        own = dataset.sel(rank=int(rank), thread=int(thread), metric=above[7:] or "TIME")
        line = (folder / expected["file"]).read_text().splitlines()[expected["line"] - 1]
        name, column = parse_name(line.split('"')[1]).name, expected["what"].split()[0]
        if column in _TAU_COLUMNS:
            value = own[_TAU_COLUMNS[column]].sel(function=name)
        else:
            value = own[f"event_{column}"].sel(event=name)
        assert value.item() == expected["number"], expected


def test_exclusive_values_add_up_to_the_root():
    for folder in {folder for folder, _ in expectations("tau")}:
        dataset = lab.read_profile(folder)
        # One root is 4e9 us, so a looser tolerance would hide whole functions.
        np.testing.assert_allclose(
            dataset["exclusive"].sum("function"), dataset["inclusive"].max("function"), rtol=1e-12
        )


def test_totals_agree_with_pprof(tau_bin):
    def without_place(name):
        return name.partition(" [{")[0].strip()

    folders = {(folder / e["file"]).parent for folder, e in expectations("tau")}
    for folder in folders:
        dump = subprocess.check_output([tau_bin / "pprof", "-d"], cwd=folder, text=True)
        totals = re.findall(r'^t \d+ "(.*)" excl (\S+) \S+ GROUP', dump, re.MULTILINE)
        flat = [
            (parse_name(n).name, float(v)) for n, v in totals if parse_name(n).kind == "function"
        ]
        sums = lab.read_profile(folder)["exclusive"].sum(["metric", "rank", "thread"])
        ours, theirs = Counter(), Counter()
        for name, value in sums.to_series().items():
            ours[without_place(name)] += value
        for name, value in flat:
            theirs[without_place(name)] += value
        assert dict(ours) == pytest.approx(dict(theirs), rel=1e-6)


def test_perf_stat_gives_its_values():
    for path, expected in expectations("perf"):
        table, what = lab.read(path), expected["what"]
        assert table["valid"].all()
        name = "elapsed" if "elapsed" in what else what.removeprefix("share of time ").split()[0]
        name = name.rstrip(",") + (" (share of time counted)" if what.startswith("share") else "")
        rows = table[(table["metric"] == name) & (table["run"] == int("2nd block" in what))]
        if "interval" in what:
            rows = rows[rows["interval"] == 1 + ("2nd" in what)]
        (value,) = rows["value"]
        assert np.isnan(value) if expected["number"] is None else value == expected["number"], what


def test_papi_gives_its_values():
    for folder, expected in expectations("papi"):
        event, region = re.match(r"(\S+) of region (\S+)", expected["what"]).groups()
        rank = int(found[0]) if (found := re.search(r"\d{6}", expected["file"])) else 0
        whole = lab.read(folder)
        for table in (whole[whole["rank"] == rank], lab.read(folder / expected["file"])):
            at = table["call"] == int(region) if region.isdecimal() else table["region"] == region
            assert list(table["value"][at & (table["metric"] == event)]) == [expected["number"]]


@pytest.mark.slow
def test_imported_output_fills_the_datasets(tmp_path):
    names = ("tau/hatchet-cpi-mpi", "papi/v7-l2-dcm-32ranks", "perf/human-cache-misses-commas.txt")
    paths = [reference_file(f"corpus/{name}") for name in names]
    chpce("import", *paths, "--store", tmp_path / "store", "--env", "native")
    store = lab.open_store(tmp_path / "store")
    assert list(available(store)["benchmark"]) == ["papi", "perf", "tau"]
    finalize = profile(store, "tau")["exclusive"].sel(rank=1, function="MPI_Finalize")
    assert finalize.item() == pytest.approx(4894e-6)
    misses = counters(store, "papi").sel(event="l2d_misses", phase="blas")
    assert misses["value"].sum() == lab.read(paths[1]).query("metric == 'PAPI_L2_DCM'").value.sum()
    assert counters(store, "perf")["value"].sel(event="cache_misses").item() == 3584206775


@pytest.mark.slow
def test_import_takes_every_file(tmp_path):
    paths = {path for kind in ("tau", "papi", "perf") for path, _ in expectations(kind)}
    chpce("import", *paths, "--store", tmp_path / "store", "--env", "native")
    trials = lab.open_store(tmp_path / "store").trials()
    assert set(trials["status"]) == {"ok"}
    assert trials["source"].nunique() == len(paths)
