"""The `cluster:` part of a study."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from chpce_lab.benchmarks.base import Modules, Strict


class NodeType(Strict):
    """One kind of node. Its name is its value of `arch`."""

    peak_gflops: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    modules: Modules = ()
    emulate: str | None = None
    """A foreign architecture, which the real nodes run under qemu-user."""
    root: str | None = None
    """The folder or image that holds that architecture's programs."""


class Cluster(Strict):
    """Where the trials run. With nothing set, on this machine."""

    node_types: dict[str, Annotated[NodeType, BeforeValidator(lambda given: given or {})]] = Field(
        default_factory=dict
    )

    @model_validator(mode="before")
    @classmethod
    def _local(cls, value: Any) -> Any:
        if value == "local":
            return {}
        if not isinstance(value, dict) or value.keys() & {"ssh", "slurm", "address"}:
            raise ValueError(
                "Only `local` clusters can be started. For other nodes, start Dask workers "
                "there and pass their client to chpce_lab.run(..., client=...)."
            )
        return value
