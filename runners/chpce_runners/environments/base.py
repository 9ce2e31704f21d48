"""What every environment offers. A runtime subclasses Environment in a file of its own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeVar

from chpce_runners.settings import Settings as Settings
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.topology.places import Endpoint, Place


@dataclass(frozen=True)
class Site:
    """The node's folders for one instance, which must have the same paths inside it."""

    name: str
    """Unique on the node: for naming containers, sockets and the like."""
    work: Path
    """Writable. Every trial's scratch folder is made in it."""
    temporary: Path
    """Writable and on the node's own disk. Every trial's TMPDIR is made in it."""
    readable: tuple[Path, ...] = ()
    """The program and its launcher, which may lie below a folder that a container hides."""
    launcher: Path | None = None
    """Which of those is the MPI launcher: a real image brings its own."""
    place: Place = field(default_factory=Place)
    run_in: Path | None = None
    """The user's own folder, if the program runs there instead of in a scratch folder."""

    @property
    def exchange(self) -> Path:
        """A folder that the node and the instance share live, in trials with several instances."""
        return self.temporary / "launch"


@dataclass(frozen=True)
class Launch:
    """One command, ready to start inside an environment."""

    argv: tuple[str, ...]
    """With the MPI launcher in front where there is one, so that all ranks share the instance."""
    cwd: Path
    variables: Mapping[str, str]
    """All environment variables. They may be secret, so never put them in a command line."""
    cpus: tuple[int, ...] = ()
    """The logical CPUs to confine it to. Empty if the launcher binds, or nothing is bound."""
    timeout: float = 60
    output_limit: int = 2**20
    temporary: Path | None = None
    """The folder that was made for the trial's TMPDIR."""


@dataclass(frozen=True)
class Runtime:
    """What an environment turned out to be on this node."""

    version: str = ""
    identity: str = ""
    """What changes the thing measured, such as an image's digest. It is part of the cell."""
    emulated: bool = False
    details: Mapping[str, str] = field(default_factory=dict)
    """Further provenance, such as how the image was mounted."""
    needs_portable_builds: bool = False
    """Its processor may lack some of the node's instructions, so no env gets a tuned build."""


@dataclass(frozen=True)
class Option:
    """How a runtime is told one thing, such as a CPU quota. Remedies and experiments use it.

    Parameters
    ----------
    flag
        Its option as one word, with `{}` for the value: `--cpus={}`.
    aliases
        How its other options for the same purpose begin: `--cpu-quota=`.
    setting
        The key of its entry in a study that does the same, if it has one.
    by_hand
        The option is for the user's own command line, and does not work in a study's `args`.
    """

    flag: str = ""
    aliases: tuple[str, ...] = ()
    setting: str = ""
    by_hand: bool = False

    def word(self, value: object) -> str:
        """Return the option with a value; empty text if the runtime has none."""
        return self.flag.replace("{}", str(value))

    def matches(self, word: str, value: str = "") -> bool:
        """Tell whether a word is this option, with a value that begins as given."""
        starts = filter(None, (self.flag.partition("{}")[0], *self.aliases))
        return any(word.startswith(start + value) for start in starts)


S = TypeVar("S", bound=Settings)


class Environment(ABC, Generic[S]):
    """One instance of a runtime. Creating it starts nothing.

    Its life cycle is `open`, then `resume`, `execute` (once per step) and `pause` for each trial,
    and then `close`. Every method raises Unavailable where the node lacks something.

    Parameters
    ----------
    settings
        The environment's entry in the study, as a `settings_type`.
    site
        The node's folders that the instance must see.
    resident
        Have `open` start a long-running instance that commands enter, if it can.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    kind: ClassVar[Literal["bare metal", "container", "vm", "other"]] = "other"
    """What sort of runtime it is. A paper's claim about containers is tested on every container."""
    title: ClassVar[str] = ""
    """Its name in a report, where the class's name would not do."""
    runs_as_child: ClassVar[bool] = True
    """False where a daemon or a guest does the work, whose CPU time cannot be attributed."""
    divides_nodes: ClassVar[bool] = True
    """Several instances on one node are isolated enough for MPI to treat them as hosts."""
    admits_ranks: ClassVar[bool] = True
    """A launcher on the node can start ranks in one shared instance through `command`."""
    own_ipc: ClassVar[bool] = False
    """Each instance has an IPC namespace of its own, so UCX shares no memory between two."""
    most_nodes: ClassVar[int | None] = None
    declared_options: ClassVar[Mapping[str, Option]] = {}
    """Its own options, by their purpose. docs/extending.md lists the purposes."""
    slicing: ClassVar[Literal["inside", "outside", "never"]] = "never"
    """Where a sliced round stops a program: inside the instance, or with all of `command`.

    `inside` needs the node's kernel, and `site.temporary` shared with the node.
    """

    def __init__(self, settings: S, site: Site, resident: bool = False) -> None:
        self.settings = settings
        self.site = site
        self.resident = resident
        """Have `open` start a long-running instance that commands enter, if the runtime can."""

    def inspect(self) -> Runtime:
        """Find or build what the runtime needs. It is called before `open`.

        Returns
        -------
        Runtime
            Its version, identity and other provenance.
        """
        return Runtime()

    def remedy(self, complaint: str) -> str:
        """Say what to do when a trivial command fails in this environment.

        Parameters
        ----------
        complaint
            The error message.

        Returns
        -------
        str
            Advice for the user.
        """
        return "Check this environment's settings."

    def explain(self, finished: Finished) -> str:
        """Say how this runtime may have caused a command's failure.

        Parameters
        ----------
        finished
            The failed command.

        Returns
        -------
        str
            A sentence for the user, or empty text.
        """
        return ""

    @property
    def starts_anywhere(self) -> bool:
        """Whether a launch's `cwd` may be `site.run_in`. Otherwise it is a scratch folder."""
        return False

    def usable_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Return the user's environment variables without those that cannot work here."""
        return variables

    def announce(self) -> str:
        """Return what the trial's other instances need to know, such as a port. See `meet`."""
        return ""

    def meet(self, announcements: Sequence[str]) -> None:
        """Receive every instance's `announce`. It is called on all, before any is opened."""

    def cpus_inside(self, cpus: Sequence[int]) -> Sequence[int]:
        """Return the numbers that these CPUs of the node have in the open instance."""
        return cpus

    def endpoint(self) -> Endpoint | None:
        """Return where the open instance is reached; None if it uses the node's own network."""
        return None

    def inside(self, launch: Launch) -> list[str]:
        """Return a launch's command with the paths that it has inside the instance."""
        return list(launch.argv)

    def hand_over(self, launch: Launch) -> Mapping[str, str]:
        """Arrange for the trial's environment variables to reach the instance.

        Parameters
        ----------
        launch
            The command, with its folder, environment variables and limits.

        Returns
        -------
        mapping of str to str
            The environment variables with which the node starts `command(launch)`.
        """
        return launch.variables

    @abstractmethod
    def command(self, launch: Launch) -> list[str]:
        """Return the command line for a launch. Dry runs call it, so start nothing.

        Parameters
        ----------
        launch
            The command, with its folder, environment variables and limits.

        Returns
        -------
        list of str
            The runtime's program and options, followed by the launch's command.
        """

    def execute(self, launch: Launch) -> Finished:
        """Run a launch to its end or its time limit, and leave no process behind.

        Parameters
        ----------
        launch
            The command, with its folder, environment variables and limits.

        Returns
        -------
        Finished
            Its exit code, output and time.
        """
        return run_process(
            self.command(launch),
            cwd=launch.cwd,
            variables=launch.variables,
            cpus=launch.cpus,
            timeout=launch.timeout,
            output_limit=launch.output_limit,
        )

    def outside_processes(self) -> list[int]:
        """Return the open instance's processes that a daemon started, to count their memory."""
        return []

    @property
    def rounds_per_instance(self) -> int:
        """How many trials one instance serves. Above 1, the instance is the replicate."""
        return 1

    def open(self) -> None:
        """Start what must run before a command can, such as a virtual machine."""

    def pause(self) -> None:
        """Stop using the processor while other environments are measured."""

    def resume(self) -> None:
        """Undo `pause`."""

    def close(self) -> None:
        """Remove all that `open` made. It is also called after an `open` that failed halfway."""
