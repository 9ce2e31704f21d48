"""The top level of a study."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from chpce_lab.benchmarks.base import Duration, Share, Strict
from chpce_lab.study.cluster import Cluster

MAX_ROUNDS = 100_000

Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | dict) else [value]


def _distinct(counts: tuple[int, ...]) -> tuple[int, ...]:
    if twice := [count for count in set(counts) if counts.count(count) > 1]:
        raise ValueError(f"{twice[0]} stands twice. Keep one.")
    return counts


CountList = Annotated[
    tuple[Annotated[int, Field(ge=1, le=1_000_000)], ...],
    Field(min_length=1, max_length=1000),
    BeforeValidator(_listed),
    AfterValidator(_distinct),
]


class Repeats(Strict):
    """A fixed number of rounds, or a range within which a comparison stops once it is decided."""

    min: Rounds = 6
    max: Rounds

    @model_validator(mode="before")
    @classmethod
    def _fixed(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        if not str(value).isdecimal() or not 1 <= float(value) <= MAX_ROUNDS:
            raise ValueError(
                f"Expected a whole number from 1 to {MAX_ROUNDS:,} or a range like "
                f"{{min: 6, max: 40}}, but found {str(value)[:60]!r}."
            )
        return {"min": value, "max": value}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above max. Lower min or raise max.")
        return self


class StudyConfig(Strict):
    """A study's top-level keys. Environments and benchmarks are checked by their own types."""

    name: str | None = None
    baseline: str | None = None
    environments: Annotated[dict[str, Any], Field(min_length=1)]
    benchmarks: Any
    threads: CountList = (1,)
    nodes: CountList = (1,)
    repeats: Repeats = Repeats(min=20, max=20)
    warmup: Annotated[int, Field(ge=0, le=100)] = 1
    interleave: Literal["rounds", "slices"] = "rounds"
    budget: Duration | None = None
    margin: Share = 0.03
    control: bool = False
    binding: Literal["cores", "none"] = "cores"
    seed: int = 0
    instruments: Any = ()
    cluster: Cluster = Cluster()
