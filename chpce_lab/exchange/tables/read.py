"""Reading the rows of a table as runs."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import COUNT_LABELS, Labels, checked_name
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables import layout
from chpce_lab.exchange.tables.columns import Columns, columns_of
from chpce_lab.exchange.tables.dimensions import coordinates, describes_runs
from chpce_lab.exchange.tables.metric_metadata import MetricRow, metric_of, parse_bool
from chpce_lab.exchange.tables.numbers import decimal_mark, number, step
from chpce_lab.exchange.tables.rows import check_split_numbers, run_rows
from chpce_lab.exchange.tables.sheets import Sheet, TableCell
from chpce_lab.model import Key, Value
from chpce_lab.readers import Run
from chpce_lab.store.labels import checked_label
from chpce_runners.system.cache import digest

TABLE = "table"

_OF_CELL = ("benchmark", "env", "arch", *COUNT_LABELS, "parameters")
_WHOLE_NUMBER = re.compile(r"0*([0-9]{1,18})(?:[.,]0{1,2})?")


@dataclass
class _Row:
    place: str
    cells: dict[str, str]
    value: float | None
    keys: dict[str, Key]
    step: float | None

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass
class _Group:
    """The rows of one trial, by their metric and keys."""

    labels: Labels
    first: _Row
    rows: dict[str, _Row] = field(default_factory=dict)


def read_table(
    sheets: Sequence[Sheet],
    given: Labels,
    decimal: str | None,
    source: str,
    started: float,
    roles: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
) -> list[LabelledRun]:
    """Return one run for each `rep` of each cell. `given` supplies the labels that a row lacks.

    `roles` says what columns hold, as `--column` does. Each run carries `warnings`, and
    those about the table.
    """
    warnings, rows = list(warnings), []
    for sheet in sheets:
        columns = columns_of(sheet, roles or {}, given, warnings)
        if columns.metrics and "benchmark" not in columns.names and not given.benchmark:
            given = replace(given, benchmark=Path(source).name.partition(".")[0])
        rows += _rows(sheet, columns, decimal, warnings)
    if not rows:
        raise LabError("its table has no row with a value")
    if len(sheets) > 1 and not any(row["env"] or row["benchmark"] for row in rows):
        warnings.append("its sheets are pooled, since no column `env` or `benchmark` parts them")
    for column in ("benchmark", "env", "arch", "metric"):
        _unify_spellings(rows, column, warnings)
    groups = _groups(rows, given)
    by_benchmark: dict[str, dict[str, list[MetricRow]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        for row in (row for row in group.rows.values() if row.value is not None):
            described = MetricRow(row.place, row["unit"], row["better"], row["headline"], row.keys)
            by_benchmark[group.labels.benchmark][row["metric"]].append(described)
    metrics = {
        benchmark: {name: metric_of(name, said) for name, said in by_metric.items()}
        for benchmark, by_metric in by_benchmark.items()
    }
    found = []
    for group in groups:
        labels, first = group.labels, group.first
        run = replace(_run(group), metrics=metrics.get(labels.benchmark, {}))
        one = LabelledRun(
            run=run,
            labels=labels,
            source=source,
            content=digest(sorted((key, row.value) for key, row in group.rows.items())),
            position=digest(labels.given(), first["trial"]),
            format=TABLE,
            started=started,
            warnings=warnings,
            exported=first["trial"],
            emulated=parse_bool(first["emulated"], "emulated", first.place, False),
        )
        if first["rep"] not in ("", labels.rep):
            written = replace(labels, rep=first["rep"])
            position = digest(written.given(), first["trial"])
            one = replace(one, as_written=replace(one, labels=written, position=position))
        found.append(one)
    return found


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Map each text to its most common spelling, ignoring letter case and a final period."""
    usual: dict[str, str] = {}
    counted = Counter(texts).most_common()
    return {text: usual.setdefault(text.casefold().removesuffix("."), text) for text, _ in counted}


def _unify_spellings(rows: Sequence[_Row], column: str, warnings: list[str]) -> None:
    """Join labels that were typed in several ways. O2 and o2 stay apart if both have a run 1."""
    usual = usual_spellings(row[column] for row in rows)
    if all(text == spelling for text, spelling in usual.items()):
        return
    others = [name for name in (*_OF_CELL, "metric", "rep") if name != column]
    first: dict[tuple[str, ...], str] = {}
    apart = set()
    for row in rows:
        text = row[column]
        key = (usual[text], *(row[name] for name in others), str(row.keys))
        exported = row["trial"] and row["status"]
        if exported or (row["rep"] and first.setdefault(key, text) != text):
            apart.add(usual[text])
    joined = {text: to for text, to in usual.items() if text != to and to not in apart}
    warnings += [
        f"the {column} {text!r} is read as {to!r}; rename it if they differ"
        for text, to in joined.items()
    ]
    for row in rows:
        row.cells[column] = joined.get(row[column], row[column])


def _rows(sheet: Sheet, columns: Columns, decimal: str | None, warnings: list[str]) -> list[_Row]:
    """Return a row for each value, of a long table or a wide one."""
    named = run_rows(sheet, columns, warnings)
    if sheet.delimiter == "," and decimal != ".":
        check_split_numbers(named, columns)
    holders = {name: vars(one) for name, one in columns.metrics.items()} or {"value": {}}
    values = [(place, cells[name]) for place, cells in named for name in holders]
    texts = ((place, cell) for place, cell in values if isinstance(cell, str))
    mark = decimal or decimal_mark(texts, sheet.delimiter)
    rows = []
    for place, written in named:
        as_text = {name: _text(cell) for name, cell in written.items() if name not in holders}
        for name, described in holders.items():
            cells, cell = (
                as_text | {k: text for k, text in described.items() if text},
                written[name],
            )
            value = number(cell, mark, place) if isinstance(cell, str) else float(cell)
            if value is None and cells.get("status", "").lower() in ("", "ok"):
                continue
            if value is not None and not cells["metric"]:
                raise LabError(f"{place} has a value and no metric; fill it in, or remove the row")
            digit = None if value is None else _step(cells, cell, mark, place)
            rows.append(_Row(place, cells, value, {}, digit))
    _add_keys(rows, columns, mark, warnings)
    return rows


def _add_keys(rows: Sequence[_Row], columns: Columns, mark: str, warnings: list[str]) -> None:
    """Give the rows their coordinates, from the columns that are dimensions."""
    envs, metrics = [row["env"] for row in rows], [row["metric"] for row in rows]
    exported = all(row["trial"] and row["status"] for row in rows)
    of_runs = []
    for name in columns.names:
        if not name or name in layout.KNOWN or name in columns.metrics:
            continue
        texts = [row[name] for row in rows]
        is_chosen = exported or name in columns.dimensions
        if not is_chosen and describes_runs(name, texts, envs, metrics):
            of_runs.append(name)
            continue
        keys = coordinates(checked_name(name), texts, mark)
        for row in rows:
            if row[name] and name not in _parameters(row["parameters"], row.place):
                row.keys[name] = keys[row[name]]
    if not of_runs:
        return
    warnings.append(
        f"left out as differing from run to run: {', '.join(of_runs)}; --column NAME=dimension "
        "keeps such a column"
    )
    # Where each job counts its reps from 1, only the columns just left out told them apart.
    runs = {(*(row[name] for name in (*_OF_CELL, "rep", "metric")), str(row.keys)) for row in rows}
    if len(runs) < len(rows):
        for row in rows:
            row.cells["rep"] = ""


def _step(cells: dict[str, str], cell: TableCell, mark: str, place: str) -> float:
    text = cells.get(layout.STEP, "")
    stated = number(text, mark if "," in text else ".", place)
    if stated is not None and stated < 0:
        raise LabError(f"the {layout.STEP} in {place} is negative; write 0 for an exact count")
    return step(cell, mark) if stated is None else stated


def _groups(rows: Sequence[_Row], given: Labels) -> list[_Group]:
    groups: dict[tuple[str, ...], _Group] = {}
    seen: Counter[tuple[str, ...]] = Counter()
    used = {column for column in _OF_CELL[:3] if any(row[column] for row in rows)}
    for row in rows:
        for column in used:
            if not row[column] and not getattr(given, column):
                raise LabError(f"{row.place} has no {column}, and other rows do; fill it in")
        cell = tuple(_plain_integer(row[n]) if n in COUNT_LABELS else row[n] for n in _OF_CELL)
        what = f"{row['metric']} {row.keys}"
        seen[*cell, what] += 1
        # Without `rep`, the nth row of a metric belongs to the nth run.
        rep = _plain_integer(row["rep"]) or f"#{seen[*cell, what]}"
        if (key := (*cell, rep, row["trial"])) not in groups:
            groups[key] = _Group(_labels(row, rep, given), row)
        if (twin := groups[key].rows.setdefault(what, row)) is not row:
            raise LabError(
                f"{twin.place} and {row.place} both give {row['metric']} of rep {rep}; "
                "remove one, or add a column that tells them apart"
            )
    return list(groups.values())


def _labels(row: _Row, rep: str, given: Labels) -> Labels:
    texts = {name: row[name] for name in layout.LABELS if row[name]}
    parameters = _parameters(row["parameters"], row.place)
    kept = {name: text for name, text in parameters.items() if name not in given.ignore}
    try:
        labels = given.with_text({**kept, **texts, "rep": rep})
        if not labels.benchmark:
            raise LabError("nothing names the benchmark; add that column, or pass --benchmark")
    except LabError as error:
        raise LabError(f"{row.place}: {error}") from error
    return labels


def _run(group: _Group) -> Run:
    values, problem = [], ""
    for row in group.rows.values():
        if row["status"].lower() not in ("", "ok"):
            problem = row["reason"] or f"its status is {row['status']}"
        if row.value is not None:
            if "/" in checked_label("metric", row["metric"]):
                raise LabError(
                    f"the metric {row['metric']!r} in {row.place} has a slash; rename it"
                )
            values.append(Value(row["metric"], row.value, row["unit"], row.keys, row.step))
    note = "" if problem else group.first["reason"]
    return Run(benchmark=group.labels.benchmark, values=values, problem=problem, note=note)


@lru_cache(maxsize=1024)
def _split(text: str) -> list[str]:
    return shlex.split(text)


def _parameters(text: str, place: str) -> dict[str, str]:
    try:
        return dict(word.split("=", 1) for word in _split(text))
    except ValueError:
        raise LabError(
            f"cannot read the parameters in {place}; write them like n=2000 nb=128"
        ) from None


def _text(cell: TableCell) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)


def _plain_integer(text: str) -> str:
    """Spell 1.0 and 01 as 1, since saving a table again may turn one into another."""
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else text
