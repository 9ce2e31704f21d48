"""The default comparison: along the environments, or along the sweep of a study that had one."""

from collections.abc import Callable
from dataclasses import replace

import xarray as xr

from chpce_lab.analysis.comparison.contrasts import along_dimension
from chpce_lab.analysis.comparison.pairing import Contrast
from chpce_lab.analysis.comparison.sources import LoadedResults
from chpce_lab.analysis.descriptive.selection import (
    SelectedValues,
    positions,
    require_known,
    values_of,
)
from chpce_lab.analysis.table.wording import some_of


def is_swept(dataset: xr.Dataset) -> bool:
    """Tell whether a dataset's study had one environment and a sweep."""
    return dataset.sizes.get("env") == 1 and dataset.attrs.get("sweep") in dataset.dims


def along_envs_or_sweeps(
    source: LoadedResults,
    keeping: Callable[[str], LoadedResults],
    baseline: object,
    select: SelectedValues,
    margin: float | None,
) -> tuple[list[Contrast], list[str]]:
    """Like `along_dimension`, with each dataset along its sweep if it has one, or else `env`.

    `keeping` loads the source again with all values of one dimension, so that selecting some
    values of a sweep does not remove its baseline. `baseline` may name an env or a swept value.
    """
    swept = [dataset for dataset in source.datasets if is_swept(dataset)]
    for along in sorted({dataset.attrs["sweep"] for dataset in swept} & select.keys()):
        whole = [ds for ds in keeping(along).datasets if is_swept(ds)]
        swept = [ds for ds in swept if ds.attrs["sweep"] != along]
        swept += [ds for ds in whole if ds.attrs["sweep"] == along]
    envs = [env for dataset in source.datasets for env in values_of(dataset, "env")]
    names_a_value = bool(swept) and baseline is not None and not positions(envs, [baseline])
    if names_a_value:
        values = (value for ds in swept for value in values_of(ds, ds.attrs["sweep"]))
        require_known(swept[0].attrs["sweep"], [baseline], [*values, *envs])

    others = replace(source, datasets=[ds for ds in source.datasets if not is_swept(ds)])
    has_baseline = any(positions(values_of(ds, "env"), [baseline]) for ds in others.datasets)
    env = baseline if has_baseline or not swept else None
    contrasts, absent = along_dimension(others, "env", env, select.get("env"), margin)
    for dataset in swept:
        if "env" in select and not positions(values_of(dataset, "env"), select["env"]):
            continue
        along = dataset.attrs["sweep"]
        wanted = [*([baseline] if names_a_value else []), dataset.attrs["sweep_baseline"]]
        first = next((v for v in wanted if positions(values_of(dataset, along), [v])), None)
        one = replace(source, datasets=[dataset])
        found, sentences = along_dimension(one, along, first, select.get(along), margin)
        contrasts, absent = contrasts + found, absent + sentences
    return contrasts, absent


def without_rows(source: LoadedResults) -> list[str]:
    """Warn of benchmarks that have nothing to be compared along, beside others that are swept."""
    lone = [ds for ds in source.datasets if ds.sizes.get("env") == 1 and not is_swept(ds)]
    if not lone or not any(map(is_swept, source.datasets)):
        return []
    names = some_of(dataset.attrs.get("benchmark", "") for dataset in lone)
    return [f"Not compared: {names}, with one environment and no sweep."]
