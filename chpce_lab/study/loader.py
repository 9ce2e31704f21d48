"""From a study file or a dict to a checked Study."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chpce_lab.errors import EntryError, StudyError, suggest
from chpce_lab.paths import expanded
from chpce_lab.quantities import parse_duration
from chpce_lab.study.document import MAX_DEPTH, MAX_VALUES, KeyPath, StudyDocument, read_document
from chpce_lab.study.environments import count_environments, entry_of, read_environments
from chpce_lab.study.instruments import read_instruments
from chpce_lab.study.schema import Repeats, StudyConfig
from chpce_lab.study.structures import check_structures
from chpce_lab.study.validation import check_name, validate, with_valid_text
from chpce_lab.study.workloads import Workload, count_workloads, read_workloads
from chpce_runners.environments import EnvSpec

MAX_TRIALS = 1_000_000
CONTROL = "control"

StudySource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    """A study in which every name, type and file has been checked. `load_study` makes one.

    Attributes
    ----------
    name : str
        The study's `name`, or else its file's.
    baseline : str
        The environment that the others are compared with.
    environments : mapping of str to EnvSpec
        With sweeps expanded, and the baseline first.
    workloads : tuple of Workload
        Each benchmark at each combination of its swept values.
    config : StudyConfig
        The top-level settings.
    folder : Path
        Where relative paths start.
    document : StudyDocument
        The data as written, with its line numbers.
    fresh : str
        The id of the dated result to add to. By default, a run goes on with the store's latest.
    """

    name: str
    baseline: str
    environments: Mapping[str, EnvSpec]
    workloads: tuple[Workload, ...]
    outline: StudyConfig
    """`config`, under the name that it was released with."""
    folder: Path
    document: StudyDocument
    fresh: str = ""

    @property
    def config(self) -> StudyConfig:
        """The study's top-level settings, such as `repeats`, `margin` and `cluster`."""
        return self.outline

    @property
    def file(self) -> Path | None:
        """The study's file, unless it was given as a dict."""
        return self.folder / Path(self.document.source).name if self.document.lines else None

    def with_repeats(self, repeats: int | None) -> "Study":
        """Return the study with so many rounds, or unchanged for None."""
        if repeats is None:
            return self
        try:
            config = self.config.model_copy(update={"repeats": validate(Repeats, repeats, ())})
            workloads = sum(len(workload.threads) for workload in self.workloads)
            _refuse_too_many_trials(config, len(self.environments), workloads)
        except EntryError as error:
            raise StudyError(f"repeats: {error}") from None
        return replace(self, outline=config)

    def with_budget(self, budget: str | None) -> "Study":
        """Return the study with a time budget such as `5m`, or unchanged for None."""
        if budget is None:
            return self
        config = self.config.model_copy(update={"budget": parse_duration(budget)})
        return replace(self, outline=config)

    def error(self, place: KeyPath, message: str) -> StudyError:
        """Return an error whose message names the file, the line and the keys of `place`."""
        return StudyError(self.document.explain(place, message))


def load_study(source: StudySource) -> Study:
    """Read and check a study.

    Parameters
    ----------
    source : path or mapping
        A YAML file, or the same as a dict. Relative paths start at the file's folder, or for a
        dict at the working folder.

    Returns
    -------
    Study

    Raises
    ------
    StudyError
        With the file, the line and the remedy.

    Examples
    --------
    >>> study = load_study({"environments": ["baremetal"], "benchmarks": {"hpcc": {"n": [8, 16]}}})
    >>> study.baseline, study.config.repeats.max, [w.sweep_label for w in study.workloads]
    ('baremetal', 20, ['n=8', 'n=16'])
    """
    if isinstance(source, Mapping):
        document, folder, name = StudyDocument(_plain(source)), Path.cwd(), "study"
    else:
        path = expanded(source)
        document, folder = read_document(path), path.parent.resolve()
        name = path.stem.encode(errors="replace").decode()  # It may not be valid UTF-8.
    try:
        return _check(document, folder, name)
    except EntryError as error:
        raise StudyError(document.explain(error.path, str(error))) from None


def _check(document: StudyDocument, folder: Path, default_name: str) -> Study:
    data = with_valid_text(document.data, ())
    if not isinstance(data, dict):
        raise EntryError((), "A study is a mapping with `environments:` and `benchmarks:`.")
    names = data.get("environments")
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        data = data | {"environments": dict.fromkeys(names)}
    config = validate(StudyConfig, data, ())
    for arch, node_type in config.cluster.node_types.items():
        place = ("cluster", "node_types", arch)
        if "emulated" not in check_name(arch, place) and node_type.emulate:
            remedy = f"Call it {node_type.emulate}-emulated."
            raise EntryError(place, f"An emulated machine's name must say so. {remedy}")
    read_instruments(config.instruments)
    _refuse_too_many_trials(
        config,
        count_environments(config.environments) + config.control,
        count_workloads(config.benchmarks, config.threads) or 1,
    )
    environments = read_environments(config.environments, folder)
    check_structures(environments, config.environments)
    baseline = config.baseline or (
        "baremetal" if "baremetal" in environments else next(iter(environments))
    )
    if baseline not in environments:
        remedy = suggest(baseline, environments)
        raise EntryError(("baseline",), f"{baseline!r} is not among the environments. {remedy}")
    environments = {baseline: environments[baseline], **environments}
    # The names under which `by_env` can address each env, the most specific first.
    by_env_keys = {env: (env, entry_of(env, config.environments)) for env in environments}
    if config.control:
        if CONTROL in environments:
            raise EntryError(("control",), f"This adds an environment {CONTROL!r}. Rename yours.")
        environments[CONTROL], by_env_keys[CONTROL] = environments[baseline], by_env_keys[baseline]
    entries, sliced = config.benchmarks, config.interleave == "slices"
    workloads = tuple(read_workloads(entries, config.threads, folder, by_env_keys, sliced))
    name = config.name or default_name
    return Study(name, baseline, environments, workloads, config, folder, document)


def _refuse_too_many_trials(config: StudyConfig, envs: int, workloads: int) -> None:
    comparisons = workloads * len(config.nodes) * (len(config.cluster.node_types) or 1)
    if (trials := comparisons * envs * (config.repeats.max + config.warmup)) > MAX_TRIALS:
        limit = f"The study has up to {trials:,} trials, and the limit is {MAX_TRIALS:,}."
        raise EntryError((), f"{limit} Lower `repeats`, sweep fewer values, or split it.")


def _plain(value: Any, depth: int = 0) -> Any:
    """Turn tuples, ranges, paths and arrays into the types that YAML has."""
    if depth > MAX_DEPTH:
        raise StudyError(f"The study is nested deeper than {MAX_DEPTH} levels. Flatten it.")
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, range) and value[MAX_VALUES:]:
        raise StudyError(f"{value} has more than {MAX_VALUES:,} values. Sweep fewer.")
    if isinstance(value, list | tuple | range):
        return [_plain(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
