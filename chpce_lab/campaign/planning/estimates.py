"""How long a study will take, told without its nodes: from earlier trials, or its time limits."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from statistics import median

from chpce_lab.campaign.nodes.prepared_node import FAMILIES
from chpce_lab.campaign.planning.comparisons import Earlier
from chpce_lab.campaign.planning.layouts import left_out, runs_nowhere
from chpce_lab.campaign.schedulers import slurm
from chpce_lab.campaign.schedulers.jobqueue import job_sizes
from chpce_lab.errors import suggest
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload


@dataclass(frozen=True)
class Estimate:
    """One comparison as the study alone describes it. An `arch` of "" stands for any."""

    study: Study
    workload: Workload
    arch: str
    threads: int
    nodes: int
    seconds: Mapping[str, float]
    """The median time of the earlier trials of each env that has some."""
    rounds_stored: int

    @property
    def label(self) -> str:
        sizes = [f"{n} {what}{'s' * (n > 1)}" for n, what in self._sizes()]
        return ", ".join(
            filter(None, [self.workload.name, self.workload.sweep_label, self.arch, *sizes])
        )

    @property
    def is_measured(self) -> bool:
        return bool(self.seconds)

    @property
    def trial_seconds(self) -> float:
        """The mean over the envs. One that never ran is taken to be as slow as the slowest."""
        unknown = max(self.seconds.values(), default=self.workload.benchmark.parameters.timeout)
        envs = self.study.environments
        return sum(self.seconds.get(env, unknown) for env in envs) / len(envs)

    @property
    def trials_left(self) -> int:
        config = self.study.config
        rounds = config.repeats.max - self.rounds_stored
        return (rounds + config.warmup) * len(self.study.environments) if rounds > 0 else 0

    def _sizes(self) -> list[tuple[int, str]]:
        return [(self.threads, "thread"), *[(self.nodes, "node")] * (self.nodes > 1)]


def estimate(
    study: Study,
    workload: Workload,
    arch: str,
    threads: int,
    nodes: int,
    results: BenchmarkResults | None,
) -> Estimate:
    """Look for earlier trials with the parameters that the study gives."""
    parameters = workload.benchmark.parameters
    given = parameters.model_dump(mode="json", include=parameters.model_fields_set)
    times: dict[str, list[float]] = defaultdict(list)
    for cell in results.cells.values() if results else ():
        same_size = (cell.arch, cell.threads, cell.nodes) == (arch or cell.arch, threads, nodes)
        if same_size and all(cell.parameters.get(key, v) == v for key, v in given.items() if v):
            assert results
            times[cell.env] += [trial["seconds"] for trial in results.good_rounds(cell.id).values()]
    seconds = {env: median(times[env]) for env in study.environments if times[env]}
    stored = min(len(times[env]) for env in study.environments)
    return Estimate(study, workload, arch, threads, nodes, seconds, stored)


def estimates(study: Study, earlier: Earlier) -> Iterator[Estimate]:
    """Yield one for each comparison that the study asks for."""
    archs = list(study.config.cluster.node_types) or [""]
    for arch, workload in product(archs, study.workloads):
        results, notes = earlier(workload.name), left_out(study, workload)
        for threads, nodes in product(workload.threads, study.config.nodes):
            if (threads, nodes) not in notes:
                yield estimate(study, workload, arch, threads, nodes, results)


def refuse_impossible(study: Study, earlier: Earlier, own_cluster: bool = True) -> None:
    """Refuse what cannot work on the study's cluster, before any time is spent in a queue."""
    cluster, names = study.config.cluster, {workload.name for workload in study.workloads}
    for name in cluster.needs.keys() - names:
        message = f"The study has no such benchmark. {suggest(name, names)}"
        raise study.error(("cluster", "needs", name), message)
    if not own_cluster or not (cluster.batch or (slurm.current_job() and cluster.allocation)):
        return
    inside = slurm.uses_allocation(cluster)
    limit = slurm.time_limit() if inside or not cluster.batch else cluster.batch.walltime
    sizes = {} if inside else job_sizes(study)
    if sizes:
        _refuse_mislabelled_jobs(study)
    wanted = list(estimates(study, earlier))
    unwanted = names - {each.workload.name for each in wanted}
    for workload in (each for each in study.workloads if each.name in unwanted):
        if not workload.benchmark.optional:  # The nodes may lack it, and it is then skipped.
            raise runs_nowhere(study, workload, next(iter(left_out(study, workload).values())))
    for each in (each for each in wanted if each.trials_left):
        if each.nodes > (size := sizes.get(each.arch, math.inf)):
            message = f"{each.label} does not fit a job of {size}. Raise `nodes` in the cluster."
            raise study.error(each.workload.place, message)
        _refuse_long_round(each, limit)


def _refuse_mislabelled_jobs(study: Study) -> None:
    """A job's nodes get the name of its type, whichever the scheduler has chosen."""
    asked: dict[object, str] = {}
    for name, each in study.config.cluster.real_types().items():
        place = ("cluster", "node_types", name)
        remedy = "Give it a `partition`, or `options` that select its nodes."
        if each.hosts and not (each.partition or each.options):
            raise study.error(place, f"A batch job is not placed by `hosts`. {remedy}")
        if name in FAMILIES and asked.setdefault((each.partition, each.options), name) != name:
            other = asked[each.partition, each.options]
            raise study.error(place, f"This asks for the same nodes as {other}. {remedy}")


def _refuse_long_round(each: Estimate, limit: float) -> None:
    """Each allocation begins with the warm-up. A limit that nobody chose says nothing."""
    study = each.study
    if (
        not each.is_measured
        and "timeout" not in each.workload.benchmark.parameters.model_fields_set
    ):
        return
    trials = len(study.environments) * (1 + study.config.warmup)
    if trials * each.trial_seconds > limit:
        basis, remedy = ("earlier trials", "the problem's size")
        if not each.is_measured:
            basis, remedy = ("its time limit", "`timeout`")
        raise study.error(
            each.workload.place,
            f"A round of {each.label} does not fit the wall time of {slurm.clock(limit)}: by "
            f"{basis}, its {trials} trials, with any warm-up, take "
            f"{slurm.clock(trials * each.trial_seconds)}. Raise `walltime`, or lower {remedy}.",
        )
