"""Running experiments on nodes that stay connected, into a store of their own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chpce_lab.campaign.execution.driver_lock import driver_lock
from chpce_lab.campaign.execution.loop import RunLoop
from chpce_lab.campaign.execution.preparation import prepare_campaign
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.nodes.node_set import NodeSet
from chpce_lab.campaign.run_log import LoggingWatcher, RunLog
from chpce_lab.diagnosis.experiments.progress import WhyProgress
from chpce_lab.errors import StudyError
from chpce_lab.store import open_store
from chpce_lab.store.answers import EXPERIMENTS
from chpce_lab.store.writer import Writer
from chpce_lab.study import Study
from chpce_runners.errors import Unavailable


class Runner:
    """Runs studies of one benchmark each, through the ordinary run loop.

    Attributes
    ----------
    store : Store
        The results of all experiments, also those of earlier calls.
    writer : Writer
        Adds to that store.
    """

    def __init__(self, nodes: NodeSet, writer: Writer, progress: WhyProgress) -> None:
        self._nodes, self._recorder, self.progress = nodes, TrialRecorder(writer), progress
        self.writer, self._root = writer, writer.folder.root
        self.store = open_store(self._root)

    def run(self, study: Study, arch: str) -> dict[str, str]:
        """Run what the store lacks. If environments cannot run, return why, and run nothing."""
        nodes, stop = self._nodes.lend(study, arch), threading.Event()
        if refusals := _refusals(study, nodes):
            return refusals
        try:
            with prepare_campaign(study, self._root, stop=stop, lent=nodes) as campaign:
                if skipped := {w.env: w.skipped for w in campaign.run_plan.wants if w.skipped}:
                    return skipped
                RunLoop(campaign, self._recorder, LoggingWatcher(self.progress), stop).run()
        except StudyError as error:
            return {study.baseline: str(error)}
        return {}


@contextmanager
def open_runner(
    study: Study, root: Path, nodes: NodeSet, progress: WhyProgress
) -> Iterator[Runner]:
    """Yield the runner of a study's experiments. `root` is the user's store."""
    own = root / EXPERIMENTS
    with driver_lock(own, study.name), RunLog(study, own) as run_log, Writer(own) as writer:
        run_log.open()
        with progress:
            yield Runner(nodes, writer, progress)


def _refusals(study: Study, nodes: NodeSet) -> dict[str, str]:
    node, (workload,) = nodes.prepared_nodes()[0], study.workloads
    for env in study.environments:
        if isinstance(refusal := node.runtime(env), Unavailable):
            return {env: refusal.reason}
        if isinstance(lacking := node.program(workload, env), Unavailable):
            return {env: lacking.reason}
    return {}
