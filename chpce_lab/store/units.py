"""Converting a tool's unit to the stored one."""

from functools import cache
from typing import Any


def convert(value: float, unit: str, to: str) -> float:
    """Return a value in another unit of the same kind.

    >>> convert(2500, "MB/s", "GB/s")
    2.5
    """
    return value if unit == to else value * _factor(unit, to)


@cache
def _factor(unit: str, to: str) -> float:
    return float(_registry().Quantity(1, unit).to(to).magnitude)


@cache
def _registry() -> Any:
    import pint  # Slow to load, and most tools print the stored unit.

    registry: Any = pint.UnitRegistry()
    registry.define("FLOP = [floating_point_operation]")
    registry.define("UP = [update]")
    return registry
