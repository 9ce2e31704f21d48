"""Reading the rows of a table as runs."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import COUNT_LABELS, Labels, checked_name, typed
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables import layout
from chpce_lab.exchange.tables.metric_metadata import MetricRow, metric_of, parse_bool
from chpce_lab.exchange.tables.numbers import decimal_mark, number, step
from chpce_lab.exchange.tables.sheets import Sheet, TableCell
from chpce_lab.model import Key, Value
from chpce_lab.readers import Run
from chpce_lab.store.labels import checked_label
from chpce_runners.system.cache import digest

TABLE = "table"

_KNOWN = {
    *layout.LABELS,
    *layout.MEASUREMENT,
    layout.STEP,
    *layout.OF_TRIAL,
    *layout.PROVENANCE,
    *layout.REMARKS,
}
_SUMMARIES = {
    *("total", "totals", "grand total", "sum", "count", "min", "max", "minimum", "maximum"),
    *("mean", "average", "avg", "median", "geomean"),
    *("sd", "std", "stdev", "stddev", "std dev", "standard deviation"),
}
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
    sheets: Sequence[Sheet], given: Labels, decimal: str | None, source: str, started: float
) -> list[LabelledRun]:
    """Return one run for each `rep` of each cell. `given` supplies the labels that a row lacks."""
    rows = [row for sheet in sheets for row in _rows(sheet, decimal)]
    if not rows:
        raise LabError("its table has no row with a value")
    for column in ("benchmark", "env", "arch", "metric"):
        spellings = usual_spellings(row[column] for row in rows)
        for row in rows:
            row.cells[column] = spellings[row[column]]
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


def _rows(sheet: Sheet, decimal: str | None) -> Iterator[_Row]:
    at = sheet.header.index("value")
    texts = ((place, cell) for place, row in sheet.rows if isinstance(cell := row[at], str))
    mark = decimal or decimal_mark(texts, sheet.delimiter)
    extra_columns = [name for name in sheet.header if name and name not in _KNOWN]
    for name in extra_columns:
        checked_name(name)
    for place, row in sheet.rows:
        cells = {name: _text(cell) for name, cell in zip(sheet.header, row, strict=True)}
        if _is_summary(cells):
            continue
        cell = row[at]
        value = number(cell, mark, place) if isinstance(cell, str) else float(cell)
        if value is None and cells.get("status", "").lower() in ("", "ok"):
            continue
        if value is not None and not cells["metric"]:
            raise LabError(f"{place} has a value and no metric; fill it in, or remove the row")
        fixed = _parameters(cells.get("parameters", ""), place)
        keys = {n: _key(cells[n], mark) for n in extra_columns if cells[n] and n not in fixed}
        yield _Row(
            place, cells, value, keys, None if value is None else _step(cells, cell, mark, place)
        )


def _step(cells: dict[str, str], cell: TableCell, mark: str, place: str) -> float:
    text = cells.get(layout.STEP, "")
    stated = number(text, mark if "," in text else ".", place)
    if stated is not None and stated < 0:
        raise LabError(f"the {layout.STEP} in {place} is negative; write 0 for an exact count")
    return step(cell, mark) if stated is None else stated


def _is_summary(cells: dict[str, str]) -> bool:
    """Return whether a row is a total or an average, which must not count as a run."""
    if not cells["metric"]:
        return any(_word(text) in _SUMMARIES for text in cells.values())
    if _word(cells.get("rep", "")) in _SUMMARIES:
        return True
    # A benchmark or env may really be called "sum". Such a row has no empty label.
    labels = [_word(cells[name]) for name in ("benchmark", "env", "rep") if name in cells]
    return "" in labels and not _SUMMARIES.isdisjoint(labels)


def _word(text: str) -> str:
    return text.lower().rstrip(":").replace(".", "")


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


def _key(text: str, mark: str) -> Key:
    """Parse a coordinate, as a number if possible: 1024, 1024.0 and 1,024 are one size."""
    if text[:1].isdigit() and not (text[0] == "0" and text[1:2].isdigit()):
        try:
            found = number(text, mark, "")
        except LabError:
            return typed(text)
        if found is not None and abs(found) < 2**53:
            return int(found) if found.is_integer() else found
    return typed(text)
