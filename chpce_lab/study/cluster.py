"""The `cluster:` part of a study."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from chpce_lab.benchmarks.base import Count, Duration, Modules, Size, Strict
from chpce_lab.errors import EntryError, LabError, suggest
from chpce_lab.quantities import parse_duration
from chpce_lab.study.validation import validate
from chpce_runners.registry import Registry

SCHEDULER_GROUP = "chpce_lab.schedulers"
# These cannot be asked for whole nodes without their size.
_NEED_A_SIZE = ("pbs", "lsf", "sge", "oar", "moab", "htcondor")
SCHEDULERS = ("slurm", "flux", *_NEED_A_SIZE)
_PLUG_INS: Registry[object] = Registry(SCHEDULER_GROUP, {})
MAX_NODES = 1000


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


def _one_line(text: str) -> str:
    if not text.isprintable() or not text.strip():
        raise ValueError(f"Expected one line of text, but found {text[:60]!r}.")
    return text


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.][\w.,:@+=/-]*", text):
        raise ValueError(f"Expected one word, without spaces or quotes, but found {text[:60]!r}.")
    return text


def _hosts(given: Any) -> tuple[str, ...]:
    if not isinstance(names := _listed(given), list | tuple) or len(names) > MAX_NODES:
        raise LabError(f"Expected a list of at most {MAX_NODES} hosts, like [n1, me@n2].")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.@:/%-]*", name):
            remedy = "Write each as `ssh` takes it, like [n1, me@n2]."
            raise LabError(f"{str(name)[:60]!r} is not a host. {remedy}")
        if names.count(name) > 1:
            raise LabError(f"{name} stands twice. Keep one.")
    return tuple(names)


def read_hosts(given: Any, place: tuple[str | int, ...]) -> tuple[str, ...]:
    """Return an environment's own SSH hosts."""
    try:
        return _hosts(given)
    except LabError as error:
        raise EntryError(place, str(error)) from None


def _wall_time(given: Any) -> float:
    """Parse a duration or Slurm's `days-hours:minutes:seconds`. A bare number is ambiguous."""
    text = str(given).strip()
    if re.fullmatch(r"[\d.]+|\d+:\d+", text):
        raise LabError(f"{text!r} has no unit. Write it like 30m, 4h or 04:00:00.")
    if match := re.fullmatch(r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?", text):
        return parse_duration("{}d{}h{}m{}s".format(*match.groups("0")))
    return parse_duration(text)


Line = Annotated[str, AfterValidator(_one_line)]
Lines = Annotated[tuple[Line, ...], BeforeValidator(_listed)]
Word = Annotated[str, AfterValidator(_word)]
Hosts = Annotated[tuple[str, ...], BeforeValidator(_hosts)]
NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]


class NodeSetup(Strict):
    """How to set up a node. A node type inherits from the cluster whatever it does not set."""

    python: Line | None = None
    setup: Lines = ()
    """Shell commands that run before that Python starts."""
    modules: Modules = ()
    path: Lines = ()
    """Folders that go in front of PATH."""
    tmpdir: Line | None = None
    cache: Line | None = None


class NodeType(NodeSetup):
    """One kind of node. Its name is its value of `arch`."""

    peak_gflops: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    hosts: Hosts = ()
    """Those of the cluster's hosts that are of this type."""
    partition: Word | None = None
    nodes: NodeCount | None = None
    options: Lines = ()
    emulate: str | None = None
    """Another architecture, which the real nodes run under qemu-user."""
    root: str | None = None
    """The folder or image that holds that architecture's programs."""


class Batch(Strict):
    """What to ask of a batch system."""

    account: Word | None = None
    partition: Word | None = None
    walltime: Annotated[float, BeforeValidator(_wall_time)] = 3600
    nodes: NodeCount | None = None
    """Per node type. By default, as many as the widest trial needs."""
    cores: Count | None = None
    memory: Size | None = None
    options: Lines = ()
    """Further directives, in the scheduler's own syntax."""
    use_allocation: bool = True
    """Inside a job, use its nodes instead of submitting jobs. PBS, LSF and SGE need it written."""
    parallel_environment: Word | None = None
    """Grid Engine's. By default, one that gives `cores` slots on each node."""


class Tls(Strict):
    """The TLS files with which to connect to an existing Dask scheduler."""

    ca: Line
    cert: Line
    key: Line | None = None


class Needs(Strict):
    """The memory and disk space that a benchmark needs on each node."""

    memory: Size | None = None
    disk: Size | None = None


class Cluster(NodeSetup):
    """Where the trials run. With nothing set, on this machine."""

    ssh: Hosts = ()
    ssh_config: Line | None = None
    allocation: bool = False
    slurm: Batch | None = None
    flux: Batch | None = None
    pbs: Batch | None = None
    lsf: Batch | None = None
    sge: Batch | None = None
    oar: Batch | None = None
    moab: Batch | None = None
    htcondor: Batch | None = None
    plug_ins: dict[str, Batch] = Field(default_factory=dict)
    """Another package's scheduler. A study may also write it like a built-in one."""
    address: Line | None = None
    tls: Tls | None = None
    interface: Word | None = None
    patience: Annotated[Duration, Field(ge=2)] = 60
    """How long a node or the driver may be silent before it counts as lost."""
    exclusive: bool = True
    needs: dict[str, Needs] = Field(default_factory=dict)
    node_types: dict[str, Annotated[NodeType, BeforeValidator(lambda given: given or {})]] = Field(
        default_factory=dict
    )

    @property
    def kind(self) -> str:
        """`local`, `ssh`, `allocation`, `address` or the name of a batch system."""
        return next(iter(self._kinds()), "local")

    @property
    def batch(self) -> Batch | None:
        """The settings of the batch system, if the cluster has one."""
        return getattr(self, self.kind) if self.kind in SCHEDULERS else self.plug_ins.get(self.kind)

    def with_batch(self, **changes: Any) -> Self:
        """Return a copy in which some settings of the batch system differ."""
        assert self.batch
        update = {self.kind: self.batch.model_copy(update=changes)}
        return self.model_copy(update=update if self.kind in SCHEDULERS else {"plug_ins": update})

    def node_type(self, name: str = "") -> NodeType:
        """Return a node type, or for "" the default one, completed by the cluster's settings."""
        own = self.node_types.get(name, NodeType())
        shared = {key: getattr(self, key) for key in NodeSetup.model_fields}
        return own.model_copy(update={k: v for k, v in shared.items() if not getattr(own, k)})

    def real_types(self) -> dict[str, NodeType]:
        """Return the node types that are not emulated, or the default type if there are none."""
        names = [name for name, node_type in self.node_types.items() if not node_type.emulate]
        return {name: self.node_type(name) for name in names or [""]}

    def _kinds(self) -> list[str]:
        built_in = ("ssh", "allocation", "address", *SCHEDULERS)
        return [*(kind for kind in built_in if getattr(self, kind)), *self.plug_ins]

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        words: dict[str, Any] = {"local": {}, "allocation": {"allocation": True}}
        words |= {name: {name: {}} for name in SCHEDULERS}
        if isinstance(value, str) and value in words:
            return words[value]
        if isinstance(value, str) and value in list(_PLUG_INS):
            value = {value: {}}
        if not isinstance(value, dict):
            hint = suggest(str(value), words)
            raise ValueError(f"{str(value)[:60]!r} is no cluster. {hint} Or write {{ssh: [n1]}}.")
        if "ssh" in value and not value["ssh"]:
            raise EntryError(("ssh",), "This is empty. Name the hosts, like [n1, n2].")
        if added := [k for k in value if k not in cls.model_fields and k in list(_PLUG_INS)]:
            batches = {name: validate(Batch, value[name] or {}, (name,)) for name in added}
            value = {k: v for k, v in value.items() if k not in added} | {"plug_ins": batches}
        return value | {name: {} for name in SCHEDULERS if value.get(name, {}) is None}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(kinds := self._kinds()) > 1:
            raise EntryError((kinds[1],), f"A cluster is of one kind. Remove this or `{kinds[0]}`.")
        if self.tls and not self.address:
            raise EntryError(("tls",), "Only `address:` takes this. Other clusters make their own.")
        if (
            self.batch
            and self.kind in _NEED_A_SIZE
            and not (self.batch.cores and self.batch.memory)
        ):
            raise EntryError((self.kind,), "Add `cores:` and `memory:`: those of one whole node.")
        if self.batch and self.batch.parallel_environment and not self.sge:
            raise EntryError((self.kind, "parallel_environment"), "Only `sge` takes this.")
        if unknown := [name for name in self.plug_ins if name not in list(_PLUG_INS)]:
            raise EntryError(("plug_ins", unknown[0]), "No installed package has this scheduler.")
        for name, node_type in self.node_types.items():
            if self.ssh and (unknown := [host for host in node_type.hosts if host not in self.ssh]):
                message = f"{unknown[0]} is not under `ssh:`. {suggest(unknown[0], self.ssh)}"
                raise EntryError(("node_types", name, "hosts"), message)
        return self
