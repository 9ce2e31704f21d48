"""Warnings that the hosts whose rounds a row pools do not agree."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from statistics import median

import pandas as pd

from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.analysis.table.wording import Row, label, number, percent, some_rows
from chpce_lab.store import Store
from chpce_lab.store.records import unpacked
from chpce_lab.store.results import BenchmarkResults

# The chance of a false warning, anywhere in the table.
_FALSE_ALARMS = 0.005
_FEWEST_ROUNDS = 3
_MOST_NAMED = 4

_ByHost = Mapping[str, list[float]]


def host_warnings(table: pd.DataFrame, store: Store) -> tuple[list[str], "pd.Series[bool]"]:
    """Warn of headline rows whose overhead, or else whose baseline, depends on the host.

    Also return those rows.
    """
    in_overhead, in_level = dict[int, str](), dict[int, str]()
    error_rate = _FALSE_ALARMS / (4 * max(table["headline"].sum(), 1))
    for index, row, pairs in _rows_of_several_hosts(table, store):
        sign = 1 if row["better"] == "lower" else -1
        ratios = {host: [math.log(own / base) for base, own in p] for host, p in pairs.items()}
        levels = {host: [math.log(base) for base, _ in p] for host, p in pairs.items()}
        if _disagree(ratios, row["margin"], error_rate):
            in_overhead[index] = _listed(ratios, partial(_overhead, sign))
        elif _disagree(levels, row["margin"], error_rate):
            in_level[index] = _listed(levels, lambda x: number(math.exp(x)))
    texts = (
        "The hosts disagree on the overhead in {rows}: {hosts}. One number describes none of them. "
        "To judge each, merge their stores into a new one, each under its own --arch.",
        "The hosts differ in the baseline's own value in {rows}: {hosts}. "
        "Paired rounds cancel that; absolute values do not.",
    )
    found = [
        text.format(rows=some_rows(table, table.index.isin(list(rows))), hosts=rows[min(rows)])
        for text, rows in zip(texts, (in_overhead, in_level), strict=True)
        if rows
    ]
    return found, pd.Series(table.index.isin([*in_overhead, *in_level]), table.index)


def _rows_of_several_hosts(
    table: pd.DataFrame, store: Store
) -> Iterator[tuple[int, Row, dict[str, list[tuple[float, float]]]]]:
    """Yield each such row, with each host's pairs of the baseline's value and the other."""
    for benchmark, rows in table[table["headline"] & table["paired"]].groupby("benchmark"):
        results = store.results(str(benchmark))
        hosts = {key: context.node.get("host", "") for key, context in results.contexts.items()}
        if len(set(hosts.values())) < 2:
            continue
        for index, row in zip(rows.index, rows.to_dict("records"), strict=True):
            base, own = (_values(results, row[column], row) for column in CELL_COLUMNS)
            pairs = defaultdict(list)
            for key in own.keys() & base.keys():
                pairs[hosts[own[key][0]]].append((base[key][1], own[key][1]))
            if len(enough := {h: p for h, p in pairs.items() if len(p) >= _FEWEST_ROUNDS}) > 1:
                yield index, row, enough


def _values(results: BenchmarkResults, cell: str, row: Row) -> dict[str, tuple[str, float]]:
    """Return by round a cell's context and its value in a row, if that has a logarithm."""
    return {
        key: (trial["context"], value)
        for key, trial in results.good_rounds(cell).items()
        for metric, value, keys, _ in map(unpacked, trial["values"])
        if metric == row["metric"]
        and value > 0
        and all(label(row.get(name)) == label(at) for name, at in keys.items())
    }


def _disagree(logarithms: _ByHost, margin: float, error_rate: float) -> bool:
    middles = list(map(median, logarithms.values()))
    if math.expm1(min(max(middles) - min(middles), 700)) <= margin:
        return False
    from scipy.stats import f_oneway, kruskal

    # The rank test withstands stalls, but cannot reach a small error rate with few rounds.
    with warnings.catch_warnings(action="ignore"):  # Of a host whose values are all equal.
        return any(test(*logarithms.values()).pvalue < error_rate for test in (f_oneway, kruskal))


def _overhead(sign: int, logarithm: float) -> str:
    return percent(sign * math.expm1(logarithm))


def _listed(logarithms: _ByHost, as_text: Callable[[float], str]) -> str:
    ranked = sorted(logarithms, key=lambda host: median(logarithms[host]))
    half, between = _MOST_NAMED // 2, len(ranked) - _MOST_NAMED
    shown = ranked if between <= 0 else ranked[:half] + ranked[-half:]
    text = ", ".join(
        f"{as_text(median(logarithms[host]))} on {label(host)} ({len(logarithms[host])} rounds)"
        for host in shown
    )
    return text + (f", and {between:,} more between those" if between > 0 else "")
