"""One environment instance's part in trials. It lives in a process of its own."""

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from chpce_runners.changes import trial_prefix
from chpce_runners.environments import Environment, EnvSpec, Launch, Site
from chpce_runners.environments.baremetal import BareMetal
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.arrangement import Arrangement, launcher_of
from chpce_runners.execution.multinode.pinning import is_oversubscribed
from chpce_runners.execution.multinode.reports import RankHost, StepResult
from chpce_runners.execution.multinode.scripts import script_variable, selector, start_script
from chpce_runners.execution.multinode.shell import RemoteShell, label
from chpce_runners.execution.observing import watching
from chpce_runners.execution.scratch import Scratch, open_folders
from chpce_runners.execution.trial import explain_failure, rank_launch
from chpce_runners.jobs import Job, Step
from chpce_runners.launchers import Launcher
from chpce_runners.launchers.base import Hosts
from chpce_runners.launchers.fabric import Link
from chpce_runners.launchers.srun import node_name
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.conditions import ConditionMonitor
from chpce_runners.system.variables import storable, user_variables
from chpce_runners.topology import Pinning, bind_memory


class Instance:
    """One instance of an environment. Creating it starts nothing, so dry runs use it too."""

    def __init__(
        self,
        spec: EnvSpec,
        site: Site,
        job: Job,
        arrangement: Arrangement,
        pinning: Pinning,
        link: Link,
    ) -> None:
        self._environment = spec.at(site, resident=True)
        self._site, self._job, self._arrangement, self._pinning, self._link = (
            site,
            job,
            arrangement,
            pinning,
            link,
        )
        self._held = ExitStack()
        self._shared_memory = f"/dev/shm/{site.name}" if not site.place.alone else ""
        self.shell = RemoteShell(site.exchange)

    def announce(self) -> str:
        """Make the instance's folders, and return what the other instances must know."""
        self._held.enter_context(open_folders(self._site.temporary, self._site.exchange))
        if self._shared_memory:
            self._held.callback(remove_tree, Path(self._shared_memory))
        if launcher := launcher_of(self._job):
            self._held.callback(launcher.tidy, time.time())
        self._held.callback(self._environment.close)
        return self._environment.announce()

    def receive_announcements(self, announcements: Sequence[str]) -> None:
        """Pass every instance's announcement to the environment."""
        self._environment.meet(announcements)

    def open(self) -> str:
        """Open the environment. Return its address if it has a network of its own."""
        if trial_prefix(self._environment.settings.changes):
            raise Unavailable(
                "`changes` cannot limit a trial of several instances as a whole",
                "Use the runtime's own option for the quota, the memory limit or /dev/shm.",
            )
        if self._pinning.memory_nodes:
            bind_memory(self._pinning.memory_nodes)
        self._environment.open()
        if own := self._environment.endpoint():
            if self._arrangement.outside:
                raise Unavailable(
                    "ranks in a network of their own cannot reach a launcher outside",
                    "Use the node's network, or let the launcher run inside.",
                )
            self._link = replace(self._link, address=own.address, interface=own.interface)
        return own.address if own else ""

    def close(self) -> None:
        """Close the environment and remove its folders."""
        self._held.close()

    def resume(self) -> None:
        """Undo `pause`."""
        self._environment.resume()

    def pause(self, trial: str, uses: int) -> bool:
        """Pause after a trial if the instance can serve another, and tell whether it can."""
        remove_tree(Scratch.at(self._site, trial).temporary)
        if again := uses < self._environment.rounds_per_instance:
            self._environment.pause()
        return again

    def serves_several_trials(self) -> bool:
        """Tell whether the instance serves several trials, and so counts as one replicate."""
        return self._environment.rounds_per_instance > 1

    def rank_host(self, step: Step, trial: str) -> RankHost:
        """Prepare for an MPI step, and describe this instance to the launcher."""
        self.shell.clear()
        Scratch.at(self._site, trial).temporary.mkdir(mode=0o700, exist_ok=True)
        script = "" if self._launcher.starts_daemons else self._script(step, trial)
        return RankHost(self._link, node_name(), script)

    def run_alone(self, step: Step, trial: str, seconds: float) -> StepResult:
        """Run a step that is not MPI."""
        Scratch.at(self._site, trial).temporary.mkdir(mode=0o700, exist_ok=True)
        launch = replace(self._launch(step, trial), timeout=seconds)
        return self._execute(self._environment, step, trial, launch, launch)

    def run_launcher(
        self, step: Step, trial: str, seconds: float, rank_hosts: Sequence[RankHost]
    ) -> StepResult:
        """Run the MPI launcher of a step. Only the first instance does this."""
        own, launcher = self._for_launcher(step, trial, seconds), self._launcher
        scripts = {
            script_variable(n): rank_host.script
            for n, rank_host in enumerate(rank_hosts)
            if rank_host.script
        }
        start = selector(launcher.host_number(self._hosts(rank_hosts)))
        start = launcher.guarded(start) if len(rank_hosts) > 1 else start
        argv = (*self._launcher_command(rank_hosts), "/bin/sh", "-c", start)
        launch = replace(own, argv=argv, variables={**own.variables, **scripts})
        return self._execute(
            self._launcher_environment, step, trial, launch, self._shown(step, trial, rank_hosts)
        )

    def run_daemon(self, step: Step, trial: str, seconds: float, command: str) -> StepResult:
        """Run the MPI daemon that the launcher asked its remote shell to start here."""
        launch = replace(self._for_launcher(step, trial, seconds), argv=("/bin/sh", "-c", command))
        return self._execute(self._launcher_environment, step, trial, launch, launch)

    def planned(self, step: Step, trial: str, rank_hosts: Sequence[RankHost]) -> list[str]:
        """Return a step's command line without running it."""
        if step.mpi:
            return self._launcher_environment.command(self._shown(step, trial, rank_hosts))
        return self._environment.command(self._launch(step, trial))

    @property
    def _launcher(self) -> Launcher:
        launcher = launcher_of(self._job)
        assert launcher
        return launcher

    @property
    def _launcher_environment(self) -> Environment[Any]:
        """Where the launcher and its daemons run."""
        if self._arrangement.outside:
            return BareMetal(self._environment.settings, self._site)
        return self._environment

    def _launch(self, step: Step, trial: str) -> Launch:
        scratch, bind = Scratch.at(self._site, trial), bool(self._pinning.ranks)
        launch = rank_launch(self._environment, self._job, step, scratch, bind)
        variables = dict(launch.variables)
        if self._environment.settings.smt and "OMP_PLACES" in variables:
            variables |= {"OMP_PLACES": "threads", **self._environment.settings.env}
        return replace(launch, variables=variables, cpus=self._pinning.cpus)

    def _for_launcher(self, step: Step, trial: str, seconds: float) -> Launch:
        launch = self._launch(step, trial)
        variables = self._launcher_variables(launch)
        variables[script_variable(self._site.place.index)] = self._script(step, trial)
        return replace(launch, variables=variables, timeout=seconds)

    def _launcher_variables(self, launch: Launch) -> dict[str, str]:
        return {
            **self._launcher.launch_variables(launch.variables),
            **self._environment.settings.env,
        }

    def _launcher_command(self, rank_hosts: Sequence[RankHost]) -> list[str]:
        if len(rank_hosts) == 1:
            return self._launcher.command(self._arrangement.ranks_each, None)
        return self._launcher.command_across(self._hosts(rank_hosts))

    def _hosts(self, rank_hosts: Sequence[RankHost]) -> Hosts:
        labels = tuple(map(label, range(len(rank_hosts))))
        nodes, links = tuple(s.node for s in rank_hosts), tuple(s.link for s in rank_hosts)
        return Hosts(labels, nodes, links, self._arrangement.ranks_each, str(self.shell.path))

    def _rank_variables(self) -> dict[str, str]:
        oversubscribed = is_oversubscribed(self._environment.settings, self._job.layout)
        shares_ipc = self._arrangement.containers > 1 and not self._environment.own_ipc
        link = replace(self._link, shares_ipc=shares_ipc)
        chosen = self._launcher.rank_variables(link, oversubscribed, self._shared_memory)
        # The user's environment variables win, unless `fabric` is set. `env:` always wins.
        kept = {*self._environment.settings.env, *(() if self._link.kind else os.environ)}
        return {name: value for name, value in chosen.items() if name not in kept}

    def _script(self, step: Step, trial: str) -> str:
        launch, environment = self._launch(step, trial), self._environment
        # Hydra leaves the topology in /tmp, which a rank that has entered a container lacks.
        first = (
            ['[ -e "$HWLOC_XMLFILE" ] || unset HWLOC_XMLFILE'] if self._arrangement.outside else []
        )
        if self._shared_memory:
            first += [f"mkdir -p -m 700 {self._shared_memory}"]
            first += [f": > {shlex.quote(str(self.shell.started))}"]
        masks = self._pinning.ranks or ([self._pinning.cpus] if self._arrangement.outside else [])
        rank_cpus = [environment.cpus_inside(mask) for mask in masks]
        script = start_script(
            environment.inside(launch),
            launch.cwd,
            self._rank_variables(),
            self._launcher.rank_variable,
            rank_cpus if all(rank_cpus) else (),
            first,
        )
        if not self._arrangement.outside:
            return script
        entering, users = replace(launch, argv=("/bin/sh", "-c", script)), user_variables()
        changed = {n: v for n, v in environment.hand_over(entering).items() if users.get(n) != v}
        return start_script(environment.command(entering), launch.cwd, changed)

    def _shown(self, step: Step, trial: str, rank_hosts: Sequence[RankHost]) -> Launch:
        """Return the launch as it is recorded: with the first rank's command after the launcher."""
        launch = self._launch(step, trial)
        rank = self._environment.command(launch) if self._arrangement.outside else launch.argv
        variables = self._launcher_variables(launch) | self._rank_variables()
        return replace(
            launch, argv=(*self._launcher_command(rank_hosts), *rank), variables=variables
        )

    def _execute(
        self, host: Environment[Any], step: Step, trial: str, launch: Launch, shown: Launch
    ) -> StepResult:
        launcher = launcher_of(self._job)
        ours = host.runs_as_child and (not launcher or launcher.starts_daemons)
        monitor = ConditionMonitor()
        with watching(self._environment, step, Scratch.at(self._site, trial).work) as watch:
            finished = host.execute(launch)
            watch.succeeded = finished.ok
        return StepResult(
            finished,
            monitor.conditions(ours and self._arrangement.containers == 1, watch.throttled),
            explain_failure(self._environment, self._job, finished),
            tuple(host.command(shown)),
            storable(shown.variables),
        )
