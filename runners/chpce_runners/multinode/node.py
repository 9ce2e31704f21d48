"""One node's part in a block of trials that the driver conducts."""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from chpce_runners import orphans
from chpce_runners.cache import remove_tree
from chpce_runners.capture import Capture
from chpce_runners.environments import EnvSpec, Place, Site
from chpce_runners.errors import Unavailable
from chpce_runners.facts import filesystem_of, node_facts
from chpce_runners.interruption import uninterrupted
from chpce_runners.jobs import Job
from chpce_runners.multinode.crew import Crew
from chpce_runners.scratch import (
    ANY_SITE,
    Scratch,
    collect_files,
    fill_scratch,
    open_folders,
    plan_site,
)


@dataclass(frozen=True)
class Part:
    """What one node needs for a block."""

    name: str
    """The same on all nodes, so that they use one scratch folder where `workdir` is shared."""
    node: int
    jobs: Mapping[str, Job]
    """By env, with this node's own paths."""
    environments: Mapping[str, EnvSpec]


@dataclass(frozen=True)
class Order:
    """A method of Crew, or else of Stage, to call for one env."""

    env: str
    method: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Greeting:
    host: str
    filesystem: str
    owns_work: bool
    """False where it sees the folder that another node has made."""


def serve_part(part: Part) -> Generator[Any, Order, None]:
    """Answer each order with its result, or with the Unavailable or OSError that it raised."""
    with ExitStack() as held:
        stage = Stage(part, held)
        reply: Any = stage.greeting
        while True:
            order = yield reply
            crew = stage.crews[order.env]
            of_crew = getattr(Crew, order.method.__name__, None) is order.method
            try:
                reply = order.method(*((crew,) if of_crew else (stage, crew)), *order.arguments)
            except (Unavailable, OSError) as error:
                reply = error


def planned_across(spec: EnvSpec, job: Job) -> list[list[str]]:
    """Return the first node's command line for each step, without running any."""
    return Crew(spec, _site(job, ANY_SITE, Place(), 0), job).planned()


class Stage:
    """The block's folders on this node, and each environment's crew."""

    def __init__(self, part: Part, held: ExitStack) -> None:
        site = _site(next(iter(part.jobs.values())), part.name, Place(node=part.node), 0)
        self._owner = part.node == 0 or not _is_ours(site)
        place = replace(site.place, shares_work=not self._owner)
        self.crews = {
            env: Crew(spec, _site(part.jobs[env], part.name, place, number), part.jobs[env])
            for number, (env, spec) in enumerate(part.environments.items())
        }
        self._earlier = orphans.children()
        held.enter_context(open_folders(site.temporary, *[site.work] * self._owner))
        if not self._owner:
            held.callback(remove_tree, site.work)  # Its owner may have been lost.
        for crew in self.crews.values():
            held.callback(self.dismiss, crew)
        self.greeting = Greeting(node_facts().host, filesystem_of(site.work), self._owner)

    def begin_trial(self, crew: Crew, trial: str) -> None:
        if self._owner:
            work = Scratch.at(crew.site, trial).work
            work.mkdir(mode=0o700)
            fill_scratch(work, crew.job)

    def check_program(self, crew: Crew) -> None:
        if crew.job.program:
            crew.job.program.check_unchanged()

    def collect(self, crew: Crew, trial: str) -> dict[str, Capture]:
        return collect_files(Scratch.at(crew.site, trial), crew.job) if self._owner else {}

    def end_trial(self, crew: Crew, trial: str) -> None:
        if self._owner:
            remove_tree(Scratch.at(crew.site, trial).work)

    def dismiss(self, crew: Crew) -> None:
        """Close a crew's instances, and end whatever a killed member has left."""
        with uninterrupted():
            crew.close()
            living = [pid for other in self.crews.values() for pid in other.pids]
            orphans.end_children(spare=[*self._earlier, *living])


def _site(job: Job, name: str, place: Place, env: int) -> Site:
    site = plan_site(job, name)
    temporary = site.temporary.with_name(f"{name}-{place.node}.tmp")
    return replace(site, name=f"{name}-{env}", temporary=temporary, place=place)


def _is_ours(site: Site) -> bool:
    try:
        return site.work.lstat().st_uid == os.geteuid()
    except OSError:
        return False
