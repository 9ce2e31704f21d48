"""What the workload of one untimed trial really had, as seen from inside.

Every field has a default, which means "not observed": None, or an empty text or collection.
Paths are those inside the environment unless a name says `host`. The names of scratch folders
are generalised, so that they are equal in all trials. Sizes are in bytes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_HIDDEN = "<hidden:"


def is_hidden(value: str) -> bool:
    """Tell whether an environment variable's value was replaced by `<hidden:KEY:DIGEST>`."""
    return value.startswith(_HIDDEN)


def values_differ(first: str | None, second: str | None) -> bool:
    """Tell whether two values of an environment variable are known to differ. None is unset.

    Hidden values can be compared only if they were hashed with one key.
    """
    if first and second and is_hidden(first) and is_hidden(second):
        return first != second and first.split(":")[1] == second.split(":")[1]
    return first != second


@dataclass(frozen=True, kw_only=True)
class Filesystem:
    """The mount that holds a path."""

    type: str = ""
    """As in /proc/mounts: `ext4`, `overlay`, `tmpfs`, `fuse.squashfuse_ll`, `9p`."""
    mount_point: str = ""
    read_only: bool = False
    size: int | None = None


@dataclass(frozen=True, kw_only=True)
class File:
    """An executable, library, folder or open file."""

    path: str = ""
    """With links resolved, so `libblas.so.3` may be `.../openblas-pthread/libblas.so.3`."""
    filesystem: Filesystem = Filesystem()
    size: int | None = None
    digest: str = ""
    """Of an executable or library: equal for equal content."""
    soname: str = ""
    """The name by which programs ask for a library, such as `libblas.so.3`."""
    needs: Sequence[str] = ()
    """The names of the libraries that it asks for."""
    machine: str = ""
    """The architecture of an executable or library, such as `x86_64`."""
    host_path: str = ""
    """Where the node has an executable or library with this content, if it was found."""
    written: bool = False
    """It was open for writing."""


@dataclass(frozen=True, kw_only=True)
class ControlGroup:
    """The tightest limits of a process's cgroup and those above it. None is no limit.

    The events are those during the trial.
    """

    version: int | None = None
    cpu_quota: float | None = None
    """In cores."""
    cpu_period: float | None = None
    """In seconds."""
    cpu_weight: int | None = None
    """On the scale of version 2, where 100 is the default."""
    memory_limit: int | None = None
    memory_high: int | None = None
    pids_limit: int | None = None
    io_limits: str = ""
    periods: int | None = None
    throttled_periods: int | None = None
    throttled_seconds: float | None = None
    memory_events: int | None = None
    """How often the memory use reached a limit."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a process used, with all its threads and without its children."""

    seconds: float | None = None
    """How long it was seen to live."""
    user_seconds: float | None = None
    system_seconds: float | None = None
    cpu_seconds: float | None = None
    """On a CPU. Finer than the two above, which count ticks of 10 ms."""
    wait_seconds: float | None = None
    """Ready to run, but waiting for a CPU."""
    minor_faults: int | None = None
    major_faults: int | None = None
    voluntary_switches: int | None = None
    involuntary_switches: int | None = None
    peak_memory: int | None = None
    io: Mapping[str, int] = field(default_factory=dict)
    """As in /proc/PID/io: `rchar`, `wchar`, `syscr`, `syscw`, `read_bytes`, `write_bytes`."""


@dataclass(frozen=True, kw_only=True)
class Network:
    """The network namespace of a process."""

    interfaces: Mapping[str, int | None] = field(default_factory=dict)
    """Each interface's MTU."""
    default_interface: str = ""
    traffic: Mapping[str, int] = field(default_factory=dict)
    """Bytes sent on each interface during the trial, by anybody in the namespace."""
    tcp_connections: int = 0
    """The most that the process had open at once."""


@dataclass(frozen=True, kw_only=True)
class Process:
    """One process, in the last state in which it was seen."""

    name: str = ""
    executable: File = File()
    started: float | None = None
    """Seconds from the start of the trial until it began to run this executable."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variables that it started with. See `is_hidden` and `values_differ`."""
    cpus: Sequence[int] = ()
    """The CPUs that any of its threads may use."""
    thread_cpus: Sequence[Sequence[int]] = ()
    """The CPUs of each thread."""
    threads: int | None = None
    """The most at once."""
    cgroup: ControlGroup = ControlGroup()
    rlimits: Mapping[str, tuple[int | None, int | None]] = field(default_factory=dict)
    """Soft and hard, by prlimit's names: `nofile`, `memlock`, `stack`. None is unlimited."""
    nice: int | None = None
    policy: str = ""
    """`other`, `batch`, `idle`, `fifo`, `rr` or `deadline`."""
    timer_slack: int | None = None
    """In nanoseconds."""
    seccomp: str = ""
    """`disabled`, `strict` or `filter`."""
    seccomp_filters: int | None = None
    traced: bool | None = None
    """A tracer other than the observer follows it, such as PRoot or strace."""
    store_bypass: str = ""
    """The kernel's words, such as `thread vulnerable` or `thread force mitigated`."""
    indirect_branch: str = ""
    """The kernel's words, such as `conditional enabled` or `conditional disabled`."""
    thp_enabled: bool | None = None
    """False after PR_SET_THP_DISABLE. `System.thp` has the kernel's setting."""
    huge_pages: int | None = None
    """The most bytes seen in transparent or explicit huge pages."""
    numa_policy: str = ""
    """As in numa_maps: `default`, `bind:0`, `interleave:0-1`."""
    memory_nodes: Sequence[int] = ()
    namespaces: Mapping[str, int] = field(default_factory=dict)
    """The id of each of `user`, `pid`, `ipc`, `net`, `mnt`, `uts` and `cgroup`.

    Ids can be compared only between the processes of one trial on one host.
    """
    own_namespaces: Sequence[str] = ()
    """Those of the namespaces that are not the node's."""
    libraries: Sequence[File] = ()
    """All that it ever had mapped as code, without the executable."""
    shared_memory: Sequence[str] = ()
    """The paths of its shared, writable mappings, such as MPI's segments."""
    working_folder: File = File()
    temporary_folder: File = File()
    """Its TMPDIR, or /tmp."""
    open_files: Sequence[File] = ()
    """The regular files and devices that it was seen to have open or mapped as data."""
    indirect_mounts: Sequence[Filesystem] = ()
    """Its FUSE, network and squashfs mounts, whether or not it was seen to use them."""
    shm: Filesystem = Filesystem()
    """Its /dev/shm."""
    network: Network = Network()
    vdso: bool | None = None
    """It has the vDSO mapped."""
    bytecode: bool | None = None
    """For Python: its standard library had bytecode when it started."""
    emulator: str = ""
    """The user-mode emulator that runs it, such as `qemu-aarch64-static`."""
    usage: Usage = Usage()


@dataclass(frozen=True, kw_only=True)
class System:
    """The kernel and processor that a rank sees."""

    kernel: str = ""
    machine: str = ""
    cpu_model: str = ""
    cpu_features: Sequence[str] = ()
    online_cpus: int | None = None
    thp: str = ""
    """Transparent huge pages: `always`, `madvise` or `never`."""
    clock_source: str = ""
    clock_nanoseconds: float | None = None
    """The cost of one clock_gettime. Near `syscall_nanoseconds`, it misses the vDSO."""
    syscall_nanoseconds: float | None = None
    """The cost of a null system call, outside any wrapper that the program itself is."""
    numa_calls_allowed: bool | None = None
    rdma_devices: Sequence[str] = ()
    """The names in /dev/infiniband."""


@dataclass(frozen=True, kw_only=True)
class Rank:
    """One MPI rank, or the whole workload where the study does not launch it with MPI."""

    number: int = 0
    host: str = ""
    """The host name that it sees."""
    system: System = System()
    processes: Sequence[Process] = (Process(),)
    """Its process tree, the process that used the most CPU time first. Never empty."""

    @property
    def main(self) -> Process:
        """The process that does the work."""
        return self.processes[0]


@dataclass(frozen=True, kw_only=True)
class Observation:
    """One observed trial."""

    ranks: Sequence[Rank] = (Rank(),)
    """In order. Never empty."""
    seconds: float | None = None
    """The whole trial, which observing slows a little."""
    startup_seconds: float | None = None
    """Of these, the time before the first rank's command started: runtime and launcher."""
    program_seconds: float | None = None
    """Of these, the time for which the longest rank's command ran."""
    mpi_transport: str = ""
    """`shared memory`, `tcp` or `rdma`, by what the ranks had open. Empty if unknown."""
    emulated: bool = False
    """A user-mode emulator or a VM without acceleration ran it."""

    @property
    def main(self) -> Process:
        """The process that does the first rank's work."""
        return self.ranks[0].main
