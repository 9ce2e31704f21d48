"""What a release promises: its stores still open, and its names and flags still work.

Never change a file under released/. To pin more names, add those that `python
tests/project/test_promises.py` prints to interface.json.
"""

import inspect
import json
import shutil
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import typer

import chpce_lab as lab
from chpce_lab.cli.main import app
from chpce_lab.study.json_schema import study_schema

RELEASED = Path(__file__).with_name("released")
PACKAGES = ["chpce_lab", "chpce_lab.analysis", "chpce_lab.plots", "chpce_lab.profiles"]


def parameters(function):
    """Like ["study", "store=", "*client="]: `=` has a default, and `*` goes by keyword only."""
    return [
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in inspect.signature(function).parameters.values()
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def python_names():
    found = {}
    for module in map(import_module, PACKAGES):
        for name in module.__all__:
            thing = getattr(module, name)
            found[f"{module.__name__}.{name}"] = (
                parameters(thing) if inspect.isfunction(thing) else []
            )
    for name, member in vars(lab.Store).items():
        if not name.startswith("_"):
            found[f"Store.{name}"] = parameters(member) if inspect.isfunction(member) else []
    return found


def flags(command, name="chpce"):
    found = {name: [flag for p in command.params for flag in p.opts + p.secondary_opts]}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= flags(subcommand, f"{name} {word}")
    return found


def study_keys():
    schema = study_schema()
    parts = {"study": schema, "cluster": schema["properties"]["cluster"], **schema["definitions"]}
    return {name: list(part["properties"]) for name, part in parts.items() if "properties" in part}


def interface():
    words = flags(typer.main.get_command(app)) | study_keys()
    return {"python": python_names(), "words": words}


@pytest.fixture(scope="module")
def pinned():
    return json.loads((RELEASED / "interface.json").read_text())


def test_every_released_flag_and_study_key_is_still_there(pinned):
    now = interface()["words"]
    lost = {name: set(words) - set(now.get(name, ())) for name, words in pinned["words"].items()}
    assert {name: words for name, words in lost.items() if words or name not in now} == {}


def test_every_released_call_still_works(pinned):
    now = python_names()
    for name, before in pinned["python"].items():
        positional = [p for p in before if not p.startswith("*")]
        assert now[name][: len(positional)] == positional, name
        assert set(before) <= set(now[name]), name
        assert all(p.endswith("=") for p in set(now[name]) - set(before)), name


@pytest.mark.parametrize("with_copies", [True, False])
def test_a_store_of_format_1_opens_whole(tmp_path, with_copies):
    ignore = None if with_copies else shutil.ignore_patterns("datasets")
    store = lab.open_store(shutil.copytree(RELEASED / "format-1", tmp_path / "s", ignore=ignore))
    expected, trials = pd.read_csv(RELEASED / "format-1.csv"), store.trials()
    assert store.damage == []
    assert trials["status"].value_counts().to_dict() == {"ok": 22, "failed": 2, "superseded": 1}
    assert all(store.output(trial) for trial in trials["trial"])
    for (benchmark, metric), rows in expected.groupby(["benchmark", "metric"]):
        found = pd.concat(
            ds[metric].to_series().dropna() for ds in store.datasets(benchmark, all_variants=True)
        )
        for env, values in rows.groupby("env")["value"]:
            assert sorted(found.xs(env, level="env")) == pytest.approx(sorted(values), rel=1e-12)
    assert set(store.progress()["state"]) == {"done", "incomplete"}
    assert set(lab.compare(store)["benchmark"]) >= {"checksum", "micro-gups"}


if __name__ == "__main__":
    print(json.dumps(interface(), indent=1))
