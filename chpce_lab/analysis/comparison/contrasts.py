"""Choosing what is compared with what: along a dimension, or between two sets of results."""

import logging
from collections.abc import Hashable

import xarray as xr

from chpce_lab.analysis.comparison.pairing import Contrast
from chpce_lab.analysis.comparison.sources import LoadedResults
from chpce_lab.analysis.descriptive.selection import (
    positions,
    require_known,
    values_of,
)
from chpce_lab.analysis.table.columns import BETWEEN_STORES
from chpce_lab.analysis.table.wording import is_unknown, some_of
from chpce_lab.errors import LabError, suggest
from chpce_lab.quantities import parse_share

DEFAULT_MARGIN = 0.03
_USUAL_BASELINES = ("baremetal", "bare-metal", "bare_metal", "bare", "native", "host", "baseline")

log = logging.getLogger(__name__)


def along_dimension(
    source: LoadedResults,
    along: str,
    baseline: object,
    only: list[object] | None,
    margin: float | None,
) -> tuple[list[Contrast], list[str]]:
    """Return each dataset's contrast, and a sentence on the datasets that lack the baseline.

    `only` limits the values along the dimension that are compared with the baseline.
    """
    datasets = [_with_dimension(dataset, along) for dataset in source.datasets]
    datasets = [dataset for dataset in datasets if dataset.data_vars]
    if source.datasets and (not datasets or along == "rep"):
        dims = {dim for dataset in source.datasets for dim in dataset.dims} - {"rep"}
        raise LabError(f"There is no dimension {along!r} to compare along. {suggest(along, dims)}")
    if baseline is not None and datasets:
        require_known(along, [baseline], (v for ds in datasets for v in values_of(ds, along)))

    contrasts, lacking = [], []
    for dataset in datasets:
        levels = values_of(dataset, along)
        wanted = _default_baseline(source, dataset, along) if baseline is None else baseline
        at_baseline = positions(levels, [wanted])[:1]
        others = [at for at in positions(levels, only or levels) if at not in at_baseline]
        if others and not at_baseline:
            lacking.append(f"{wanted} in {_title(dataset)}")
        elif others:
            sides = dataset.isel({along: at_baseline}), dataset.isel({along: others})
            against = levels[at_baseline[0]]
            contrasts.append(Contrast(*sides, along, against, _margin(margin, source, dataset)))
    text = f"No results of the baseline: {some_of(lacking)}. Run it, or name another baseline."
    return contrasts, [text] if lacking else []


def between_sources(
    before: LoadedResults, after: LoadedResults, margin: float | None
) -> tuple[list[Contrast], list[str]]:
    """Return a contrast for each benchmark in both, and a sentence on what only one of them has."""
    earlier = _by_identity(before, after)
    contrasts, unmatched = [], []
    for identity, new in _by_identity(after, before).items():
        if (old := earlier.pop(identity, None)) is None:
            unmatched.append(_title(new))
            continue
        shared = [name for name in new.data_vars if name in old and _alike(old[name], new[name])]
        metrics = {**old.data_vars, **new.data_vars}
        unmatched += [
            f"{_title(new)} {name}"
            for name, metric in metrics.items()
            if name not in shared and metric.attrs.get("headline", 1)
        ]
        if shared:
            sides = _aligned(old[shared], new[shared])
            contrasts.append(
                Contrast(*sides, BETWEEN_STORES, "before", _margin(margin, after, new))
            )
    unmatched += [_title(old) for old in earlier.values()]
    text = f"In only one of the two stores, or measured differently in them: {some_of(unmatched)}."
    return contrasts, [text] if unmatched else []


def _with_dimension(dataset: xr.Dataset, along: str) -> xr.Dataset:
    return dataset.drop_vars([name for name, v in dataset.data_vars.items() if along not in v.dims])


def _default_baseline(source: LoadedResults, dataset: xr.Dataset, along: str) -> Hashable:
    levels = values_of(dataset, along)
    if along != "env":
        return next((level for level in levels if not is_unknown(along, level)), levels[0])
    if own := dataset.attrs.get("baseline"):
        log.info("%s: the baseline is %s, as in its study.", _title(dataset), own)
        return str(own)
    # Imported results have no study, and may lack the baseline of the store's latest study.
    of_store = source.store.baseline if source.store else None
    by_name = {str(level).lower(): level for level in levels}
    usual = [by_name[name] for name in _USUAL_BASELINES if name in by_name]
    baseline: Hashable
    if of_store and (of_store in levels or not usual):
        baseline, why = of_store, "the store's baseline"
    else:
        baseline, why = (usual[0], "a usual name for one") if usual else (levels[0], "the first")
    log.info("%s: the baseline is %s, which is %s.", _title(dataset), baseline, why)
    return baseline


def _margin(given: float | None, source: LoadedResults, dataset: xr.Dataset) -> float:
    recorded = dataset.attrs.get("margin") or (source.store and source.store.margin)
    margin = parse_share(given or recorded or DEFAULT_MARGIN)
    why = "as given" if given else "as in the study" if recorded else "the default"
    log.info("%s: the margin is %g%%, %s.", _title(dataset), 100 * margin, why)
    return margin


def _title(dataset: xr.Dataset) -> str:
    words = (dataset.attrs.get(name) for name in ("benchmark", "variant"))
    return " ".join(str(word) for word in words if word) or "the dataset"


def _by_identity(source: LoadedResults, other: LoadedResults) -> dict[tuple[str, str], xr.Dataset]:
    """Return the datasets by the key that matches them with those of `other`.

    The variant is part of the key only if a benchmark has several. Otherwise an upgrade, which
    changes the variant, would leave nothing to match.
    """

    def variants(of: LoadedResults, benchmark: str) -> int:
        return sum(ds.attrs.get("benchmark", "") == benchmark for ds in of.datasets)

    keyed: dict[tuple[str, str], xr.Dataset] = {}
    for dataset in source.datasets:
        name = dataset.attrs.get("benchmark", "")
        several = max(variants(source, name), variants(other, name)) > 1
        identity = name, dataset.attrs.get("variant", "") if several else ""
        if keyed.setdefault(identity, dataset) is not dataset:
            raise LabError(f"{name} is too large to compare between stores. Select a part of it.")
    return keyed


def _alike(old: xr.DataArray, new: xr.DataArray) -> bool:
    same_meaning = all(old.attrs.get(name) == new.attrs.get(name) for name in ("units", "better"))
    return same_meaning and set(old.dims) == set(new.dims)


def _aligned(old: xr.Dataset, new: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    old, new = (ds.assign_coords(rep=range(ds.sizes["rep"])) for ds in (old, new))
    try:
        return xr.align(old, new, join="outer")
    except ValueError as error:
        raise LabError(
            f"The two sides of {_title(new)} do not line up: {error}. Label their dimensions."
        ) from error
