"""`perf stat`, PAPI and TAU output as runs, for `lab.read` and `chpce import`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from chpce_lab.model import Key, Metric, Value
from chpce_lab.profiles.readers import papi_json, perf_stat
from chpce_lab.profiles.readers.perf_hybrid import LEAST_COUNTED, joined
from chpce_lab.profiles.readers.tau.folder import members
from chpce_lab.profiles.sources import source_of
from chpce_lab.readers.formats import FolderFormat, Format
from chpce_lab.readers.precision import step_of_float
from chpce_lab.readers.prefixes import marker_lines
from chpce_lab.readers.runs import Run, cut_short

_TIME_UNITS = ("msec", "ns", "us", "seconds")
_PAPI_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"(papi_version|cpu in mhz)"')
_PERF_WORDS = ("counter stats for", "counter-value", "unit events")
# The CSV form has no heading. Its lines hold a running time and a percentage, side by side.
_PERF_CSV_WORDS = ("100.00", "100,00", "cycles", "instructions", "-misses", "cpu_core", "cpu_atom")


def _metrics(values: Iterable[Value], headline: str = "elapsed") -> dict[str, Metric]:
    return {
        v.metric: Metric("s" if v.unit in _TIME_UNITS else v.unit, "lower", v.metric == headline)
        for v in values
    }


def _perf_run(block: perf_stat.PerfRun, last: bool) -> Run:
    intervals = {time: n for n, time in enumerate(dict.fromkeys(c.time for c in block.counts), 1)}

    def keys(count: perf_stat.PerfCount) -> dict[str, Key]:
        found: dict[str, Key] = {"where": count.where} if count.where else {}
        return found if count.time is None else {"interval": intervals[count.time], **found}

    values = [Value(name, t, "seconds", step=step_of_float(t)) for name, t in block.times.items()]
    details = [Value(c.event, c.value, c.unit, keys(c)) for c in block.derived]
    details += [Value("time", t, "seconds", {"interval": n}) for t, n in intervals.items() if t]
    totals, parts = joined(block)
    for number, count in enumerate([*totals, *parts]):
        name = count.event.replace("/", " ").strip()  # A metric's name may not contain a slash.
        if math.isnan(count.value):
            details.append(Value(name, count.value, count.unit, keys(count)))
            continue
        if number >= len(totals):
            details.append(Value(name, count.value, count.unit, keys(count)))
        elif count.counted < LEAST_COUNTED:
            details.append(Value(name, math.nan, count.unit, keys(count)))
        else:
            source = source_of(count.event, count.counted < 100)
            at, step = {**keys(count), "source": source}, step_of_float(count.value)
            values.append(Value(name, count.value, count.unit, at, step if count.unit else 0))
        if count.counted < 100:
            details.append(
                Value(f"{name} (share of time counted)", count.counted, "%", keys(count))
            )
    # People often trim the elapsed time from collected output, so only the last run needs one.
    truncated = last and bool(block.command) and "elapsed" not in block.times and not any(intervals)
    return Run(
        benchmark="perf",
        values=values,
        metrics=_metrics(values),
        details=details,
        problem=block.problem or (cut_short("elapsed time") if truncated else ""),
        subject=block.command and repr(block.command[:200]),
        at=block.at,
    )


def _perf_runs(text: str) -> list[Run]:
    lines = (text[begin:end] for begin, _, end in marker_lines(text, _PERF_CSV_WORDS))
    if any(word in text for word in _PERF_WORDS) or any(map(perf_stat.separated, lines)):
        blocks = perf_stat.parse(text)
        return [_perf_run(block, block is blocks[-1]) for block in blocks]
    return []


def _papi_values(name: str, text: str, **rank: int) -> list[Value]:
    return [
        Value(
            event,
            count,
            "ns" if event.endswith("_nsec") else "",
            {
                **rank,
                "thread": region.thread,
                "region": region.name,
                "call": region.call,
                "source": "software" if event in papi_json.TIMERS else source_of(event),
            },
            step=0,
        )
        for region in papi_json.parse(name, text)
        for event, count in region.counts.items()
    ]


def _papi_file(text: str) -> list[Run]:
    if not re.match(r'\s*\{\s*"(papi_version|cpu in mhz)"', text):
        return []
    values = _papi_values("", text)
    return [_papi_run(values)]


def _papi_run(values: Sequence[Value], ranks: int | None = None) -> Run:
    subject = f"{len({one.keys['thread'] for one in values})} threads in a rank"
    return Run(
        benchmark="papi", values=values, metrics=_metrics(values), ranks=ranks, subject=subject
    )


def _papi_members(folder: Path, names: Sequence[str]) -> list[Path]:
    paths = [folder / name for name in names if papi_json.RANK_FILE.fullmatch(name)]
    # Other programs name files after ranks too.
    return paths if any(map(_starts_like_papi, paths[:8])) else []


def _starts_like_papi(path: Path) -> bool:
    try:
        return path.is_file() and bool(_PAPI_START.match(path.read_bytes()[:64]))
    except OSError:
        return False


def _papi_folder(texts: Mapping[str, str]) -> list[Run]:
    ranks = papi_json.ranks_of(list(texts))
    values = [v for name, rank in ranks.items() for v in _papi_values(name, texts[name], rank=rank)]
    return [_papi_run(values, len(ranks))]


def _tau_folder(texts: Mapping[str, str]) -> list[Run]:
    """Return one run with each function's totals, summed over ranks and threads."""
    from chpce_lab.profiles.readers.tau.profile import build_profile

    profile = build_profile(texts, texts.__getitem__, paths=False)
    totals, functions = profile.sum(["rank", "thread"]), profile["function"].to_numpy().tolist()
    values = []
    for metric in profile["metric"].to_numpy().tolist():
        own = totals.sel(metric=metric)
        unit, source = str(own["unit"].item()).replace("count", ""), str(own["source"].item())
        step = None if unit else 0
        for kind in ("exclusive", "inclusive"):
            values += [
                Value(f"{metric}_{kind}", n, unit, {"function": function, "source": source}, step)
                for function, n in zip(functions, own[kind].to_numpy().tolist(), strict=True)
            ]
    calls = zip(functions, totals["calls"].max("metric").to_numpy().tolist(), strict=True)
    values += [Value("calls", n, "", {"function": function}, step=0) for function, n in calls]
    # MPI starts threads of its own, so the thread count is not used as a label.
    subject = f"{profile.sizes['thread']} threads in a rank"
    run = Run(benchmark="tau", values=values, metrics=_metrics(values), subject=subject)
    return [replace(run, ranks=profile.sizes["rank"])]


PERF = Format((*_PERF_WORDS, *_PERF_CSV_WORDS), _perf_runs, mpi=False)
PAPI = Format(('"papi_version"', '"cpu in mhz"'), _papi_file)
PAPI_FOLDER = FolderFormat(_papi_members, _papi_folder)
TAU_FOLDER = FolderFormat(members, _tau_folder)
