"""A metric reduced to what one call of seaborn can draw."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import xarray as xr

from chpce_lab.analysis.names import in_display_unit
from chpce_lab.analysis.table.wording import is_unknown
from chpce_lab.plots import Style
from chpce_lab.plots.labels import literal, position_text, shortened, tick_text, wrapped
from chpce_lab.report.selection.arrays import without_holes

_TITLE_LETTERS = 70

Data = TypeVar("Data", xr.DataArray, xr.Dataset)


def simplified(metric: xr.DataArray, along: str, styles: Mapping[str, Style]) -> xr.DataArray:
    """Return a metric over `env`, `along` and `rep`, as `MetricSelection.first` describes it."""
    position = _best_position(metric, (along, "rep"))
    simple = in_display_unit(without_holes(metric.isel(position)))
    about = simple.attrs
    if along == "threads" and 0 in simple["threads"]:
        simple["threads"] = [tick_text(along, count) for count in simple["threads"].to_numpy()]
    unit = "" if about["units"] in ("", "1") else f" ({about['units']})"
    return _labelled(simple, about["baseline"], styles).assign_attrs(
        title=wrapped(f"{about['long_name']} ({_place(simple, position)})", _TITLE_LETTERS),
        label=literal(shortened(about["long_name"]) + unit),
    )


def simplified_run(run: xr.Dataset, baseline: str, styles: Mapping[str, Style]) -> xr.Dataset:
    """Return counters or a profile at one position, as `InstrumentData.first` describes it."""
    along = "event" if "event" in run.dims else "function"
    values = next(iter(run.data_vars.values()))
    position = _best_position(values, (along, "rank", "rep"))
    present = values.isel(position).notnull()
    kept = {dim: present.any([d for d in present.dims if d != dim]) for dim in ("env", along)}
    simple = run.isel(position).isel({dim: has.to_numpy() for dim, has in kept.items()})
    title = wrapped(_place(simple, position), _TITLE_LETTERS)
    return _labelled(simple, baseline, styles).assign_attrs(title=title)


def _place(data: xr.DataArray | xr.Dataset, dims: Iterable[Hashable]) -> str:
    at = {"benchmark": data.attrs["benchmark"]} | {str(dim): data[dim].item() for dim in dims}
    known = {n: v for n, v in at.items() if v != "unknown" and not is_unknown(n, v)}
    return position_text(known, data.attrs.get("tool"))


def _best_position(values: xr.DataArray, kept: Sequence[str]) -> dict[Hashable, int]:
    """Return where most environments have values, preferably real and headline ones."""
    others = [dim for dim in values.dims if dim not in ("env", *kept)]
    measured = values.notnull().any([dim for dim in kept if dim != "env"])
    is_real = ~values["emulated"].any(
        [d for d in values["emulated"].dims if d not in measured.dims]
    )
    score = (measured & is_real).sum("env") + measured.mean("env") / 2
    for dim in others:
        is_headline = values[dim].isin(values.attrs.get(f"headline_{dim}", []))
        score = score + (is_headline & (score > 0)) / 4
    flat = score.transpose(*others).to_numpy().ravel()
    # The last position wins a tie, since that has the most threads or the largest size.
    best = np.unravel_index(len(flat) - 1 - flat[::-1].argmax(), [values.sizes[d] for d in others])
    return dict(zip(others, map(int, best), strict=True))


def _labelled(data: Data, baseline: str, styles: Mapping[str, Style]) -> Data:
    envs = sorted(
        data["env"].to_numpy().tolist(),
        key=lambda env: (env != baseline, bool(data["emulated"].sel(env=env).any())),
    )
    flags = [flag for flag in ("emulated", "oversubscribed") if flag in data.coords]
    marks = [", ".join(flag for flag in flags if data[flag].sel(env=env).any()) for env in envs]
    names = [f"{env} ({mark})" if mark else env for env, mark in zip(envs, marks, strict=True)]
    palette = [styles[env].colour for env in envs]
    return (
        data.sel(env=envs)
        .assign_coords(env=list(map(literal, names)))
        .assign_attrs(palette=palette)
    )
