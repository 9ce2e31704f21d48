"""One environment's instances on one node."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from multiprocessing.connection import wait
from typing import Any

from chpce_runners.environments import EnvSpec, Site
from chpce_runners.execution.multinode.arrangement import arrange, launcher_of
from chpce_runners.execution.multinode.instance import Instance
from chpce_runners.execution.multinode.instance_process import InstanceProcess
from chpce_runners.execution.multinode.pinning import divide_node
from chpce_runners.execution.multinode.reports import RankHost, StepResult
from chpce_runners.execution.scratch import ANY_TRIAL
from chpce_runners.jobs import Job, Step
from chpce_runners.launchers.fabric import Link, find_link
from chpce_runners.system.interruption import uninterrupted

_REQUEST_POLL_SECONDS = 0.004


class InstanceGroup:
    """One environment's instances on this node, each in a child process.

    Instances are numbered across all nodes. Number 0 runs the launcher.
    """

    def __init__(self, spec: EnvSpec, site: Site, job: Job) -> None:
        self.site, self.job = site, job
        self._spec = spec
        self._processes: dict[int, InstanceProcess] = {}
        self._running: set[int] = set()
        self._uses = 0

    def address(self) -> str:
        """Return this node's address on the fabric."""
        return self._link().address

    def spawn(self, job_id: str, addresses: tuple[str, ...]) -> list[str]:
        """Start a process for each instance, and return their announcements."""
        for index, instance in self._instances(job_id, addresses).items():
            self._processes[index] = InstanceProcess(instance)
        return self._on_all(Instance.announce)

    def open(self, announcements: Sequence[str]) -> list[str]:
        """Open the instances, and return the addresses of those with a network of their own."""
        self._on_all(Instance.receive_announcements, announcements)
        first, *others = self._processes.values()
        addresses = []
        for group in ([first], others):
            for process in group:
                process.send(Instance.open)
            addresses += [process.receive() for process in group]
        self._uses = 0
        return list(filter(None, addresses))

    def serves_several_trials(self) -> bool:
        """Tell whether the instances are reused from trial to trial."""
        return any(self._on_all(Instance.serves_several_trials))

    def resume(self) -> None:
        """Undo `pause`."""
        self._on_all(Instance.resume)

    def pause(self, trial: str) -> bool:
        """Pause the instances, and tell whether they can serve another trial."""
        self._uses += 1
        return not self._running and all(self._on_all(Instance.pause, trial, self._uses))

    def close(self) -> None:
        """Close the instances, and wait for their processes to exit."""
        with uninterrupted():
            processes, self._processes, self._running = list(self._processes.values()), {}, set()
            # The first closes last, since the others' networks may depend on it.
            for group in (processes[1:], processes[:1]):
                for process in group:
                    process.stop()
                for process in group:
                    process.join()

    @property
    def pids(self) -> list[int]:
        """The ids of the instances' processes."""
        return [process.pid for process in self._processes.values()]

    def rank_hosts(self, step: Step, trial: str) -> list[RankHost]:
        """Prepare each instance for an MPI step, and describe it to the launcher."""
        return self._on_all(Instance.rank_host, step, trial)

    def start_alone(self, step: Step, trial: str, seconds: float) -> None:
        """Start a step that is not MPI, in this node's first instance."""
        self._start(min(self._processes), Instance.run_alone, step, trial, seconds)

    def start_launcher(
        self, step: Step, trial: str, seconds: float, rank_hosts: Sequence[RankHost]
    ) -> dict[int, str]:
        """Start the launcher. Return its daemons' commands by instance; none if it exits first."""
        process, launcher = self._processes[0], launcher_of(self.job)
        assert launcher
        if daemons := launcher.starts_daemons and len(rank_hosts) > 1:
            process.shell.install(stays=launcher.watches_shell)
        self._start(0, Instance.run_launcher, step, trial, seconds, rank_hosts)
        while daemons and not process.connection.poll(_REQUEST_POLL_SECONDS):
            if commands := process.shell.requests(len(rank_hosts)):
                return commands
        return {}

    def start_daemons(
        self, step: Step, trial: str, seconds: float, commands: Mapping[int, str]
    ) -> None:
        """Start those of the launcher's daemons that belong on this node."""
        for index in self._processes.keys() & commands.keys():
            self._start(index, Instance.run_daemon, step, trial, seconds, commands[index])

    def await_ranks(self, seconds: float) -> bool | None:
        """Tell whether ranks have started in every instance; None once a command has ended."""
        processes, deadline = self._processes.values(), time.monotonic() + seconds
        while not all(process.shell.started.exists() for process in processes):
            if wait([process.connection for process in processes], _REQUEST_POLL_SECONDS):
                return None
            if time.monotonic() > deadline:
                return False
        return True

    def release_shells(self) -> None:
        """Let the launcher's remote shells exit."""
        self._processes[0].shell.released.touch()

    def wait(self, seconds: float) -> dict[int, StepResult]:
        """Return the commands that have ended, once all have, one has failed or the time is up."""
        ended: dict[int, StepResult] = {}
        deadline = time.monotonic() + seconds
        while self._running and all(each.finished.ok for each in ended.values()):
            waiting = {self._processes[index].connection: index for index in self._running}
            if not (ready := wait(list(waiting), max(deadline - time.monotonic(), 0))):
                break
            for index in (waiting[each] for each in waiting if each in ready):
                self._running.remove(index)
                ended[index] = self._processes[index].receive()
        return ended

    def planned(self) -> list[list[str]]:
        """Return the first instance's command line for each step, without running any."""
        link, nodes = self._link(), self.job.layout.nodes
        instances = self._instances("XXXXXXXX", (link.address,) * nodes)
        rank_hosts = [RankHost(link, f"NODE{node + 1}") for node in range(nodes) for _ in instances]
        return [instances[0].planned(step, ANY_TRIAL, rank_hosts) for step in self.job.steps]

    def _link(self) -> Link:
        arrangement = arrange(self._spec, self.job.layout, launcher_of(self.job))
        alone = self.job.layout.nodes * arrangement.containers == 1
        return Link() if alone else find_link(self._spec.settings.fabric)

    def _instances(self, job_id: str, addresses: tuple[str, ...]) -> dict[int, Instance]:
        spec, job, link = self._spec, self.job, self._link()
        arrangement, instances = arrange(spec, job.layout, launcher_of(job)), {}
        for number, pinning in enumerate(
            divide_node(spec.settings, job.layout, job.bind, arrangement)
        ):
            place = replace(
                self.site.place, job=job_id, container=number, containers=arrangement.containers
            )
            place = replace(place, cpus=pinning.cpus, memory_nodes=pinning.memory_nodes)
            if link.address:
                place = replace(place, addresses=addresses, interface=link.interface)
            name = f"{self.site.name}-{place.index}"
            temporary = self.site.temporary / name.removeprefix(self.site.work.name + "-")
            site = replace(self.site, name=name, temporary=temporary, place=place)
            instances[place.index] = Instance(spec, site, job, arrangement, pinning, link)
        return instances

    def _start(self, index: int, method: Callable[..., StepResult], *arguments: Any) -> None:
        self._running.add(index)
        self._processes[index].send(method, *arguments)

    def _on_all(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        for process in self._processes.values():
            process.send(method, *arguments)
        return [process.receive() for process in self._processes.values()]
