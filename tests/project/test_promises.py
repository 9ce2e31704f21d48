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
from matplotlib.figure import Figure

import chpce_lab as lab
from chpce_lab.cli.main import app
from chpce_lab.study.json_schema import study_schema
from support.outputs import OUTPUTS

RELEASED = Path(__file__).with_name("released")
PACKAGES = ["chpce_lab", "chpce_lab.analysis", "chpce_lab.plots", "chpce_lab.profiles"]
PREFIXES = {"KEYWORD_ONLY": "*", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def parameters(function):
    """Like ["study", "store=", "*client="]: `=` may be left out, and `*` goes by keyword only."""
    return [
        PREFIXES.get(p.kind.name, "")
        + p.name
        + "=" * (p.default is not p.empty or p.kind.name.startswith("VAR"))
        for p in inspect.signature(function).parameters.values()
    ]


def python_names():
    found = {}
    for module in map(import_module, PACKAGES):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isclass(thing) and issubclass(thing, Exception | Figure):
                thing = None  # Its arguments and methods are another project's promise.
            found[f"{module.__name__}.{name}"] = thing
            members = vars(thing) if inspect.isclass(thing) else {}
            found |= {f"{name}.{key}": m for key, m in members.items() if not key.startswith("_")}
    return {name: parameters(thing) if callable(thing) else [] for name, thing in found.items()}


def commands(command, name="chpce"):
    yield name, command.params
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {word}")


def flags(params):
    """Like `--json`, `--store`, `--store=` as it takes a value, and `--fail-on=slower`."""
    for p in params:
        yield from p.opts + p.secondary_opts
        if not getattr(p, "is_flag", False):
            yield from (f"{p.opts[0]}={choice}" for choice in ["", *getattr(p.type, "choices", ())])


def study_keys():
    schema = study_schema()
    parts = {"study": schema, "cluster": schema["properties"]["cluster"], **schema["definitions"]}
    return {name: list(part["properties"]) for name, part in parts.items() if "properties" in part}


def columns():
    store = lab.open_store(RELEASED / "format-1")
    return {
        "columns of trials": list(store.trials()),
        "columns of progress": list(store.progress()),
        "columns of compare": list(lab.compare(store.dataset("micro-gups"))),
        "columns of read": list(lab.read(OUTPUTS / "hpl.out")),
        "coordinates of dataset": list(store.dataset("micro-gups").coords),
    }


def interface():
    found = list(commands(typer.main.get_command(app)))
    return {
        "python": python_names(),
        "words": {name: list(flags(params)) for name, params in found} | study_keys() | columns(),
        "required": {name: [p.opts[0] for p in params if p.required] for name, params in found},
    }


def still_callable(before, now):
    positional = [p.removesuffix("=") for p in before if not p.startswith("*")]
    return (
        [p.removesuffix("=") for p in now[: len(positional)]] == positional
        and all(p in now or f"{p}=" in now for p in before)
        and all(p.endswith("=") for p in set(now) - set(before))
    )


def broken(pinned, now):
    """Return the pinned names that a program written against them would now fail on."""
    checks = {
        "python": still_callable,
        "words": lambda before, now: set(before) <= set(now),
        "required": lambda before, now: set(before) >= set(now),
    }
    return [
        name
        for kind, holds in checks.items()
        for name, before in pinned[kind].items()
        if name not in now[kind] or not holds(before, now[kind][name])
    ]


def test_every_released_call_flag_key_and_column_is_still_there():
    assert broken(json.loads((RELEASED / "interface.json").read_text()), interface()) == []


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda a, b=1, new=2, *, c=3, **select: 0, False),
        (lambda a, *, c=3, **select: 0, True),
        (lambda a, b, *, c=3, **select: 0, True),
        (lambda a, new=2, b=1, *, c=3, **select: 0, True),
        (lambda a, b=1, *, c=3, new, **select: 0, True),
        (lambda a, b=1, **select: 0, True),
        (lambda a, b=1, *, c=3: 0, True),
    ],
)
def test_a_changed_call_is_noticed(changed, breaks):
    before = parameters(lambda a, b=1, *, c=3, **select: 0)
    assert still_callable(before, parameters(changed)) != breaks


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
