"""The description file of an import, and the values of `--metric`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field

from chpce_lab.errors import EntryError, LabError
from chpce_lab.exchange.importing.groups import FileGroup
from chpce_lab.exchange.importing.metric_rules import MetricRules
from chpce_lab.fields import as_list
from chpce_lab.paths import expanded
from chpce_lab.study.document import read_document
from chpce_lab.study.validation import errors_at, validate

_Texts = Annotated[list[str], BeforeValidator(as_list)]
_NAMED_RULE = re.compile(
    r"\s*\{?\s*[\w.-]+\s*:\s*\{\s*(?:regex|better|unit|file|headline|step)\s*:"
)


class _Files(MetricRules):
    pattern: _Texts = Field(default_factory=list)
    labels: dict[str, str] = Field(default_factory=dict)
    ignore: _Texts = Field(default_factory=list)
    simultaneous: bool = False
    keep_cancelled: bool = False


class _Description(_Files):
    """Its other keys are the defaults of each entry of `files`."""

    paths: _Texts = ["."]  # noqa: RUF012 (pydantic copies it)
    baseline: str | None = None
    decimal: Literal[".", ","] | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    files: list[_Files] = Field(default_factory=list)


@dataclass(frozen=True)
class ImportDescription:
    """What to import, and how."""

    paths: Sequence[Path]
    groups: Sequence[FileGroup]
    baseline: str | None = None
    decimal: str | None = None
    columns: Sequence[str] = ()


def read_description(path: Path, flags: Mapping[str, Any]) -> ImportDescription:
    """Read a description file. `flags` has keys of its top level, and overrules it there."""
    path = expanded(path)
    if not path.is_file():
        raise LabError(f"There is no description file {path}. Check the path.")
    document = read_document(path)
    try:
        described = validate(_Description, document.data, ())
        top = described.model_dump(include=set(_Files.model_fields))
        defaults = _merged(top, {key: value for key, value in flags.items() if value})
        groups = []
        for number, entry in enumerate(described.files or [_Files()]):
            with errors_at(("files", number) if described.files else ()):
                given = entry.model_dump(include=entry.model_fields_set)
                groups.append(FileGroup.from_text(**_merged(defaults, given)))
                groups[-1].check()
    except EntryError as error:
        raise LabError(document.explain(error.path, str(error))) from None
    paths = [path.parent / expanded(one) for one in described.paths]
    columns = [f"{title}={role}" for title, role in described.columns.items()]
    return ImportDescription(paths, groups, described.baseline, described.decimal, columns)


def parse_metrics(
    texts: Sequence[str], better: str | None, run_start: str | None
) -> dict[str, Any]:
    r"""Return the rules that `--metric` gives: each is a regex, or an entry of a study's `metrics`.

    >>> list(parse_metrics([r"took (?P<solve>\S+)", "fom: {regex: '(.+)', better: higher}"],
    ...                    "lower", None)["metrics"])
    ['solve', 'fom']
    """
    if better and not texts:
        raise LabError("--better applies to --metric. Add one, or leave it out.")
    metrics: dict[str, Any] = {}
    for text in texts:
        for name, rule in _rules(text, better).items():
            if metrics.setdefault(name, rule) is not rule:
                raise LabError(f"Two metrics are named {name!r}. Name each, like (?P<solve>\\S+).")
    try:
        return validate(MetricRules, {"metrics": metrics, "run_start": run_start}, ()).model_dump()
    except EntryError as error:
        place = ".".join(map(str, error.path[1:]))
        flag = "--run-start" if error.path[0] == "run_start" else f"--metric {place}".strip()
        raise LabError(f"{flag}: {error}") from None


def _rules(text: str, better: str | None) -> dict[str, Any]:
    if _NAMED_RULE.match(text):
        try:
            return dict(yaml.load(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            raise LabError(
                f"Cannot read --metric {text[:100]!r}. Put the regex in single quotes, like "
                "\"fom: {regex: 'FOM: (\\S+)', better: higher}\"."
            ) from None
    if not better:
        raise LabError("Say which way the metric is better: --better higher, or --better lower.")
    named = re.search(r"\(\?P<(\w+)>", text)
    return {named[1] if named else "result": {"regex": text, "better": better}}


def _merged(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Overrule the defaults, except that `labels` and `ignore` add to them."""
    labels = {**defaults["labels"], **given.get("labels", {})}
    ignore = [*defaults["ignore"], *given.get("ignore", ())]
    return {**defaults, **given, "labels": labels, "ignore": ignore}
