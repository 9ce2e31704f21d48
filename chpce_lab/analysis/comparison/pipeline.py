"""`compare`, which runs the steps from results to a verdict table with its warnings."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from chpce_lab.analysis.comparison.contrasts import (
    along_dimension,
    between_sources,
)
from chpce_lab.analysis.comparison.going_on import invitations
from chpce_lab.analysis.comparison.method import describe_method
from chpce_lab.analysis.comparison.pairing import line_up
from chpce_lab.analysis.comparison.sources import ResultsLike, load
from chpce_lab.analysis.comparison.stall_columns import with_timeouts
from chpce_lab.analysis.comparison.sweeps import along_envs_or_sweeps, without_rows
from chpce_lab.analysis.comparison.verdicts import in_reading_order, verdict_table, with_a_headline
from chpce_lab.analysis.descriptive.selection import as_selection
from chpce_lab.analysis.descriptive.summaries import check_summary
from chpce_lab.analysis.diagnostics.completeness import trial_problems, unjudged_cells
from chpce_lab.analysis.diagnostics.conditions import condition_warnings
from chpce_lab.analysis.diagnostics.failures import with_failures
from chpce_lab.analysis.diagnostics.hosts import host_warnings
from chpce_lab.analysis.diagnostics.labels import separating_labels
from chpce_lab.analysis.diagnostics.noise import noise_floor, noise_warnings
from chpce_lab.analysis.diagnostics.outdated import (
    dropped_envs,
    older_variants,
    studies_of_one_name,
)
from chpce_lab.analysis.diagnostics.provenance import provenance_warnings
from chpce_lab.analysis.diagnostics.records import cells_behind, slower_rows, trials_behind
from chpce_lab.analysis.diagnostics.rows import row_warnings
from chpce_lab.analysis.table.columns import BETWEEN_STORES
from chpce_lab.analysis.table.missing import with_missing
from chpce_lab.analysis.table.sizes import size_dimensions
from chpce_lab.errors import LabError
from chpce_lab.quantities import parse_share
from chpce_lab.store.programs import describe_programs, warn_of_programs
from chpce_lab.store.records import Cell

_TWO_VERSIONS = (
    " To compare two versions of an image or program, give each an environment of its own, or run"
    " them into two stores and use --against."
)


def compare(
    results: ResultsLike,
    baseline: object = None,
    margin: float | str | None = None,
    *,
    along: str = "env",
    against: ResultsLike | None = None,
    select: Mapping[str, object] | None = None,
    summary: str = "median",
    all_variants: bool = False,
    follow_sweep: bool = True,
) -> pd.DataFrame:
    """Return the overhead, its 95% interval and a verdict for every metric, env and coordinate.

    Parameters
    ----------
    results : Store, path, xarray.Dataset or xarray.DataArray
        A dataset needs the dimensions `env` and `rep`, and the attr `better` on each variable.
        Give it the attr `paired=1` if values with the same `rep` were measured in one round.
    baseline : optional
        What the others are compared with. By default the study's baseline, else a usual name such
        as `baremetal` or `native`, else the first.
    margin : float or str, optional
        The overhead that does not matter, like 0.03 or "3%". By default the study's, else 3%.
    along : str
        The dimension to compare: `env`, `arch`, `threads` or a swept parameter.
    against : optional
        Earlier results, in any form that `results` takes. Each env is compared with itself there.
    select : mapping, optional
        The values to keep, by `benchmark`, `metric` or any dimension.
    summary : {"median", "iqr", "mean"}
        How the columns `baseline` and `value` are summarized. It changes no verdict.
    all_variants : bool
        Also compare results that a changed binary or setting has replaced.
    follow_sweep : bool
        If the study had one environment and a sweep, compare along the sweep.

    Returns
    -------
    pandas.DataFrame
        One row for each comparison; docs/statistics.md lists the columns. Its `attrs` hold the
        sentences `method` and `noise_floor`, and three lists of sentences: `warnings`, `missing`
        (the warnings that fail the gate) and `programs` (whose program ran). `swept` maps
        each benchmark that was compared along its sweep to that dimension, and `sizes` each
        benchmark to its dimensions that count bytes. `go_on` has the commands that give undecided
        rows more rounds. `slower_rows` has the cells that suspects are sought in.

    Notes
    -----
    The overhead is the Hodges-Lehmann estimate of the ratio to the baseline. Its interval comes
    from the signed-rank test for paired rounds, and from the rank-sum test otherwise.
    `chpce_lab.analysis.stats` cites the sources.

    Examples
    --------
    >>> import xarray as xr
    >>> times = [[10.0, 10.2, 9.9, 10.1, 10.0, 9.8], [11.0, 11.3, 10.8, 11.1, 11.1, 10.7]]
    >>> seconds = xr.Variable(("env", "rep"), times, {"units": "s", "better": "lower"})
    >>> ds = xr.Dataset({"elapsed": seconds}, {"env": ["baremetal", "vm"]}, {"paired": 1})
    >>> compare(ds)[["env", "overhead", "low", "high", "verdict"]].round(3)
      env  overhead    low  high verdict
    0  vm       0.1  0.091  0.11  slower
    """
    check_summary(summary)
    share = None if margin is None else parse_share(margin)
    is_by_env = along == "env"
    selection, swept = as_selection(select), dict[str, str]()
    if against is None:
        before = after = load(results, selection, along, all_variants)
        if follow_sweep and along == "env":
            keeping = partial(load, results, selection, all_variants=all_variants)
            contrasts, absent = along_envs_or_sweeps(after, keeping, baseline, selection, share)
            swept = {
                c.others.attrs.get("benchmark", ""): c.along for c in contrasts if c.along != along
            }
            along = contrasts[0].along if contrasts else along
        else:
            contrasts, absent = along_dimension(after, along, baseline, selection.get(along), share)
    elif baseline is None and along == "env":
        along = BETWEEN_STORES
        before, after = (load(r, selection, along, all_variants) for r in (against, results))
        contrasts, absent = between_sources(before, after, share)
    else:
        raise LabError(
            "Against other results, each env's baseline is itself in those. "
            "Leave out `baseline` and `along`, or `against`."
        )

    batches = [batch for contrast in contrasts for batch in with_a_headline(line_up(contrast))]
    table = verdict_table(batches, summary)
    sizes = size_dimensions(contrast.others for contrast in contrasts)
    table.attrs = {"along": along, "sizes": sizes}

    missing = list(dict.fromkeys([*before.missing, *after.missing, *absent]))
    if table.empty:
        missing.append(f"Nothing to compare: that takes results of more than one {along}.")
        if any(dataset.attrs.get("older_variants") for dataset in after.datasets):
            missing[-1] += _TWO_VERSIONS
    elif after.store and is_by_env and not missing:
        missing += unjudged_cells(table, after.store, selection)
    earlier, later, of_trials = list[Cell](), list[Cell](), list[str]()
    of_hosts, by_host = list[str](), pd.Series(False, table.index)
    if before.store and after.store and not table.empty:
        earlier, later = cells_behind(table, before.store, after.store)
        trials = after.store.trials()
        sides = trials_behind(table, trials if before is after else before.store.trials(), trials)
        table = with_timeouts(table, sides)
        table, one_sided, of_trials = with_failures(table, before.store, after.store)
        missing += one_sided + trial_problems(table, sides, before.store, after.store)
        of_hosts, by_host = host_warnings(table, after.store)
        missing += separating_labels(table, after.store)
        successful = [side[side["status"] == "ok"] for side in sides]
        of_trials += condition_warnings(successful) + provenance_warnings(
            table, successful, [*earlier, *later]
        )
        of_trials += dropped_envs(table, after.store)
    warnings = row_warnings(table) + (without_rows(after) if against is None else [])
    samples = [(batch.baseline, batch.values) for batch in batches]
    warnings += noise_warnings(table, samples, explained=by_host)
    warnings += of_trials
    if not all_variants:
        warnings += older_variants(after.datasets)
    gate_warnings = warn_of_programs([*earlier, *later]) + of_hosts
    gate_warnings += studies_of_one_name(after.store) if after.store else []
    programs = describe_programs([*earlier, *later])
    if along == BETWEEN_STORES:
        programs = [f"Before: {text}" for text in describe_programs(earlier)]
        programs += [f"Now: {text}" for text in describe_programs(later)]

    go_on = invitations(table, after.store) if after.store and against is None else []
    slower = slower_rows(table) if later and along in ("env", BETWEEN_STORES) else {}
    table = in_reading_order(table, contrasts)
    table.attrs = {
        "along": along,
        "summary": summary,
        "method": describe_method(table, summary, contrasts),
        "noise_floor": noise_floor(table),
        "warnings": missing + gate_warnings + warnings,
        "programs": programs,
        "swept": swept,
        "sizes": sizes,
        "tools": {
            dataset.attrs.get("benchmark", ""): dataset.attrs["tool"]
            for dataset in after.datasets
            if "tool" in dataset.attrs
        },
        "slower_rows": slower,
        "go_on": go_on,
        "gate_warnings": gate_warnings,
    }
    return with_missing(table, missing)
