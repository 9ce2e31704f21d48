"""Estimating a study's duration without its nodes, from earlier trials or its time limits."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from statistics import median

from chpce_lab.campaign.nodes.prepared_node import FAMILIES
from chpce_lab.campaign.planning.comparisons import ResultsLookup
from chpce_lab.campaign.planning.layouts import left_out, runs_nowhere
from chpce_lab.campaign.schedulers.base import clock
from chpce_lab.campaign.schedulers.job_requests import job_sizes
from chpce_lab.campaign.schedulers.registry import allocation_of
from chpce_lab.errors import suggest
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study import Study
from chpce_lab.study.workloads import Workload


@dataclass(frozen=True)
class Estimate:
    """The expected cost of one comparison. An empty `arch` means any."""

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
        """Its name in messages, like `hpcc, n=2000, 2 threads`."""
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        nodes = f"{self.nodes} nodes" if self.nodes > 1 else ""
        return ", ".join(
            filter(None, [self.workload.name, self.workload.sweep_label, self.arch, threads, nodes])
        )

    @property
    def is_measured(self) -> bool:
        """Whether it rests on earlier trials, and not on the time limit."""
        return bool(self.seconds)

    @property
    def trial_seconds(self) -> float:
        """The mean time of a trial. An env without earlier trials counts as the slowest."""
        unknown = max(self.seconds.values(), default=self.workload.benchmark.parameters.timeout)
        envs = self.study.environments
        return sum(self.seconds.get(env, unknown) for env in envs) / len(envs)

    @property
    def trials_left(self) -> int:
        """How many trials are still to run if nothing stops early, including warm-ups."""
        config = self.study.config
        rounds = config.repeats.max - self.rounds_stored
        return (rounds + config.warmup) * len(self.study.environments) if rounds > 0 else 0


def estimate(
    study: Study,
    workload: Workload,
    arch: str,
    threads: int,
    nodes: int,
    results: BenchmarkResults | None,
) -> Estimate:
    """Estimate one comparison from the stored trials that have the study's parameters."""
    parameters = workload.benchmark.parameters
    given = parameters.model_dump(mode="json", include=parameters.model_fields_set)
    times: dict[str, list[float]] = defaultdict(list)
    rounds: Counter[str] = Counter()
    for cell in results.cells.values() if results else ():
        same_size = (cell.arch, cell.threads, cell.nodes) == (arch or cell.arch, threads, nodes)
        if same_size and all(cell.parameters.get(key, v) == v for key, v in given.items() if v):
            assert results
            trials = results.good_rounds(cell.id).values()
            times[cell.env] += [trial["seconds"] for trial in trials]
            rounds[cell.env] += len(trials) if cell.fresh == study.fresh else 0
    seconds = {env: median(times[env]) for env in study.environments if times[env]}
    stored = min(rounds[env] for env in study.environments)
    return Estimate(study, workload, arch, threads, nodes, seconds, stored)


def estimates(study: Study, earlier: ResultsLookup) -> Iterator[Estimate]:
    """Yield an estimate for each comparison in the study."""
    archs = list(study.config.cluster.node_types) or [""]
    for arch, workload in product(archs, study.workloads):
        results, notes = earlier(workload.name), left_out(study, workload)
        for threads, nodes in product(workload.threads, study.config.nodes):
            if (threads, nodes) not in notes:
                yield estimate(study, workload, arch, threads, nodes, results)


def refuse_impossible(study: Study, earlier: ResultsLookup, own_cluster: bool = True) -> None:
    """Refuse what cannot work on the study's cluster, before any time is spent in a queue."""
    cluster, names = study.config.cluster, {workload.name for workload in study.workloads}
    if unknown := cluster.needs.keys() - names:
        name = min(unknown)
        message = f"The study has no such benchmark. {suggest(name, names)}"
        raise study.error(("cluster", "needs", name), message)
    if not own_cluster or not _runs_in_batch_jobs(study):
        return
    limit = wall_time(study)
    sizes = {} if allocation_of(cluster) else job_sizes(study)
    if sizes:
        _refuse_mislabelled_jobs(study)
    planned = list(estimates(study, earlier))
    unplanned = names - {each.workload.name for each in planned}
    for workload in study.workloads:
        # An optional benchmark may be missing on the nodes, and is then skipped.
        if workload.name in unplanned and not workload.benchmark.optional:
            raise runs_nowhere(study, workload, next(iter(left_out(study, workload).values())))
    for each in planned:
        if not each.trials_left:
            continue
        if each.nodes > (size := sizes.get(each.arch, math.inf)):
            message = f"{each.label} does not fit a job of {size}. Raise `nodes` in the cluster."
            raise study.error(each.workload.place, message)
        _refuse_long_round(each, limit)


def wall_time(study: Study) -> float:
    """Return the seconds after which a study's nodes are taken away. Without a scheduler, never."""
    cluster = study.config.cluster
    if scheduler := allocation_of(cluster):
        return scheduler.time_limit()
    return cluster.batch.walltime if cluster.batch else math.inf


def _runs_in_batch_jobs(study: Study) -> bool:
    cluster = study.config.cluster
    return bool(cluster.batch or allocation_of(cluster))


def _refuse_mislabelled_jobs(study: Study) -> None:
    """Require each node type to select its nodes, since their results get its name."""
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
    """Refuse a warm-up and round that exceed the wall time. A default timeout is ignored."""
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
            f"A round of {each.label} does not fit the wall time of {clock(limit)}: by "
            f"{basis}, its {trials} trials, with any warm-up, take "
            f"{clock(trials * each.trial_seconds)}. Raise `walltime`, or lower {remedy}.",
        )
