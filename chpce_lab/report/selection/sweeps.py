"""Finding the environments that differ in one setting only."""

from collections.abc import Iterable
from dataclasses import dataclass

from chpce_lab.store.records import Cell


@dataclass(frozen=True)
class Sweep:
    """Each env's value of one setting. Envs of one family differ in nothing else."""

    setting: str
    values: dict[str, str]
    families: dict[str, str]


def sweep_of(setting: str, cells: Iterable[Cell], baseline: str) -> Sweep | None:
    """Return the sweep of a setting among these cells, or None if it has only one value."""
    by_env = {cell.env: cell for cell in cells}
    given = {env: c.settings.get(setting) for env, c in by_env.items()}
    values = {env: _text(value) for env, value in given.items() if value not in (None, "")}
    families = {
        env: repr((cell.runtime, sorted((k, v) for k, v in cell.settings.items() if k != setting)))
        for env, cell in by_env.items()
    }
    # An env that leaves the setting out has its runtime's default, which is a value too.
    swept = {families[env] for env in values}
    values = {e: _default(c, setting) for e, c in by_env.items() if families[e] in swept} | values
    if len(set(values.values())) < 2:
        return None
    if list(families.values()).count(families.get(baseline, "")) == 1 and (
        len({value for env, value in values.items() if env != baseline}) > 1
    ):
        values.pop(baseline, None)
    return Sweep(setting, values, families)


def _default(cell: Cell, setting: str) -> str:
    from chpce_runners.environments import RUNTIMES

    known = cell.runtime in RUNTIMES
    value = getattr(RUNTIMES[cell.runtime].settings_type, setting, None) if known else None
    return "default" if value in (None, "") else _text(value)


def _text(value: object) -> str:
    return ("on" if value else "off") if isinstance(value, bool) else str(value)
