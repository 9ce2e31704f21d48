"""One node's part in a block of trials that the driver coordinates."""

import os
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from chpce_runners.environments import EnvSpec, Place, Site
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.instance_group import InstanceGroup
from chpce_runners.execution.observing import install_observer, take_observation
from chpce_runners.execution.scratch import (
    ANY_SITE,
    Scratch,
    collect_files,
    fill_scratch,
    open_folders,
    plan_site,
)
from chpce_runners.jobs import Job, Step
from chpce_runners.system import orphans
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.capture import Capture
from chpce_runners.system.facts import filesystem_of, node_facts
from chpce_runners.system.interruption import uninterrupted


@dataclass(frozen=True)
class BlockPart:
    """What one node needs for a block."""

    name: str
    """The same on all nodes, so that they use one scratch folder where `workdir` is shared."""
    node: int
    jobs: Mapping[str, Job]
    """By env, with this node's own paths."""
    environments: Mapping[str, EnvSpec]


@dataclass(frozen=True)
class GroupCall:
    """A method of InstanceGroup, or else of NodeBlock, to call for one env."""

    env: str
    method: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Handshake:
    """A node's first reply in a block: its name, and where its scratch folders are."""

    host: str
    filesystem: str
    owns_work: bool
    """False where it sees the folder that another node has made."""


def serve_part(part: BlockPart) -> Generator[Any, GroupCall, None]:
    """Answer each call with its result, or with the Unavailable or OSError that it raised."""
    with ExitStack() as held:
        block = NodeBlock(part, held)
        reply: Any = block.handshake
        while True:
            call = yield reply
            group = block.groups[call.env]
            of_group = getattr(InstanceGroup, call.method.__name__, None) is call.method
            try:
                reply = call.method(*((group,) if of_group else (block, group)), *call.arguments)
            except (Unavailable, OSError) as error:
                reply = error


def planned_across(spec: EnvSpec, job: Job) -> list[list[str]]:
    """Return the first node's command line for each step, without running any."""
    return InstanceGroup(spec, _site(job, ANY_SITE, Place(), 0), job).planned()


class NodeBlock:
    """The block's folders on this node, and each environment's group."""

    def __init__(self, part: BlockPart, held: ExitStack) -> None:
        site = _site(next(iter(part.jobs.values())), part.name, Place(node=part.node), 0)
        self._owns_work = part.node == 0 or not _made_by_another_node(site)
        place = replace(site.place, shares_work=not self._owns_work)
        self.groups = {
            env: InstanceGroup(
                spec, _site(part.jobs[env], part.name, place, number), part.jobs[env]
            )
            for number, (env, spec) in enumerate(part.environments.items())
        }
        self._earlier = orphans.children()
        folders = [site.temporary, site.work] if self._owns_work else [site.temporary]
        held.enter_context(open_folders(*folders))
        if not self._owns_work:
            held.callback(remove_tree, site.work)  # The node that made it may have failed.
        for group in self.groups.values():
            held.callback(self.stop, group)
        self.handshake = Handshake(node_facts().host, filesystem_of(site.work), self._owns_work)

    def begin_trial(self, group: InstanceGroup, trial: str, steps: Sequence[Step]) -> None:
        """Make and fill a trial's working folder, unless another node does."""
        if self._owns_work:
            work = Scratch.at(group.site, trial).work
            work.mkdir(mode=0o700)
            fill_scratch(work, group.job)
            install_observer(work, steps)

    def check_program(self, group: InstanceGroup) -> None:
        """Raise Unavailable if the executable has changed since it was hashed."""
        if group.job.program:
            group.job.program.check_unchanged()

    def collect(
        self, group: InstanceGroup, trial: str, steps: Sequence[Step]
    ) -> dict[str, Capture]:
        """Return the trial's output files, unless another node owns the folder."""
        if not self._owns_work:
            return {}
        scratch = Scratch.at(group.site, trial)
        observation = take_observation(scratch.work, steps, group.site.place.node)
        return collect_files(scratch, group.job) | observation

    def end_trial(self, group: InstanceGroup, trial: str) -> None:
        """Remove a trial's working folder, unless another node does."""
        if self._owns_work:
            remove_tree(Scratch.at(group.site, trial).work)

    def stop(self, group: InstanceGroup) -> None:
        """Close a group's instances, and end whatever a killed instance process has left."""
        with uninterrupted():
            group.close()
            living = [pid for other in self.groups.values() for pid in other.pids]
            orphans.end_children(spare=[*self._earlier, *living])


def _site(job: Job, name: str, place: Place, env: int) -> Site:
    site = plan_site(job, name)
    temporary = site.temporary.with_name(f"{name}-{place.node}.tmp")
    return replace(site, name=f"{name}-{env}", temporary=temporary, place=place)


def _made_by_another_node(site: Site) -> bool:
    try:
        return site.work.lstat().st_uid == os.geteuid()
    except OSError:
        return False
