"""Finding out what works on the nodes, by trying it."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.campaign.nodes.cluster import Notify
from chpce_lab.campaign.nodes.node_set import open_node_set
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.remote.dask_scheduler import DaskOptions
from chpce_lab.campaign.remote.node import Node
from chpce_lab.campaign.remote.worker_script import versions
from chpce_lab.study import Study, load_study
from chpce_lab.study.instruments import read_instruments
from chpce_lab.study.validation import field_types
from chpce_runners.environments import RUNTIMES, Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.instruments import INSTRUMENTS, Subject, plan_passes
from chpce_runners.jobs import Job, Step
from chpce_runners.launchers.check import check_launcher
from chpce_runners.system.facts import NodeFacts
from chpce_runners.system.variables import python_bin

_NODES_AT_ONCE = 64

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckResult:
    """The result of one check. `detail` is a version, or why the check failed."""

    kind: str
    name: str
    works: bool
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class NodeReport:
    """The results of all checks on one node."""

    arch: str
    facts: NodeFacts
    findings: list[CheckResult]

    @property
    def summary(self) -> str:
        """The node's name and hardware, in one line."""
        facts = self.facts
        size = f"{len(facts.cores)} cores, {facts.memory / 2**30:.0f} GiB"
        return f"{facts.host}: {self.arch}, {facts.cpu}, {size}, Linux {facts.kernel}"


def run_checks(
    study: Study | None = None, note: Notify = lambda _: None, prepare: bool = False
) -> list[NodeReport]:
    """Try a study's environments, benchmarks and instruments on each of its nodes.

    Without a study, try all that need no settings, on this machine. With `prepare`, first
    install the driver's Python and Dask on the nodes that lack them.
    """
    checked = study or _default_study()
    log.info("Checking the environments %s.", ", ".join(checked.environments))

    def check(remote: Node) -> list[NodeReport]:
        python = [_check_python(remote)] if prepare else []
        return [
            NodeReport(node.arch, remote.facts, [*python, *_check_node(checked, node)])
            for node in node_set.prepared_on(remote)
        ]

    with (
        open_node_set(checked, note=note, options=DaskOptions(prepare=prepare)) as node_set,
        ThreadPoolExecutor(_NODES_AT_ONCE) as threads,
    ):
        try:
            node_set.prepared_nodes()
            return [each for reports in threads.map(check, node_set.nodes) for each in reports]
        finally:
            node_set.end_work()


def _check_python(node: Node) -> CheckResult:
    name = "Python {}, Dask {}".format(*versions())
    return CheckResult("worker", name, True, node.call(python_bin))


def _check_node(study: Study, node: PreparedNode) -> Iterator[CheckResult]:
    for env in study.environments:
        runtime = node.runtime(env)
        if isinstance(runtime, Unavailable):
            yield _failed("environment", env, runtime)
        else:
            detail = [runtime.version, "emulated" if runtime.emulated else ""]
            detail += [f"on {hosts}" for hosts in study.environments[env].hosts]
            yield CheckResult("environment", env, True, ", ".join(filter(None, detail)))
    launchers = {}
    working = [env for env in study.environments if isinstance(node.runtime(env), Runtime)]
    for workload in {w.name: w for w in study.workloads}.values():
        of_baseline = node.program(workload)
        for env in dict.fromkeys([study.baseline, *working]):
            program, name = node.program(workload, env), workload.name
            if env != study.baseline:
                if program is of_baseline:
                    continue
                name += f" in {env}"
            if isinstance(program, Unavailable):
                yield _failed("benchmark", name, program)
                continue
            found = program.recipe.partition(": ")[0] or program.executable
            yield CheckResult(
                "benchmark", name, True, f"{found}, in the image" if program.image_file else found
            )
            if program.launcher and not program.launcher_in_image:
                launchers[program.launcher] = node.modules(workload)
    for launcher, modules in launchers.items():
        try:
            node.remote.call(check_launcher, launcher, modules=modules)
            yield CheckResult("launcher", str(launcher), True, launcher.path)
        except Unavailable as refusal:
            yield _failed("launcher", str(launcher), refusal)
    yield from _check_instruments(study, node)


def _check_instruments(study: Study, node: PreparedNode) -> Iterator[CheckResult]:
    subject, modules = Subject(Job((Step(("true",)),))), node.node_type.modules
    for spec in read_instruments(study.config.instruments):
        try:
            first = node.remote.call(plan_passes, spec, subject, modules=modules)[0]
            yield CheckResult(
                "instrument", spec.name, first.instrument == spec.name, " ".join(first.notes)
            )
        except Unavailable as refusal:
            yield _failed("instrument", spec.name, refusal)


def _failed(kind: str, name: str, refusal: Unavailable) -> CheckResult:
    return CheckResult(kind, name, False, refusal.reason, refusal.remedy)


def _default_study() -> Study:
    """Return a study of each runtime and benchmark that needs no setting from the user."""
    environments = {}
    for name, runtime in RUNTIMES.items():
        takes_image = "image" in field_types(runtime.settings_type)
        environments[name] = {"image": "host"} if takes_image else {}
    return load_study(
        {
            "environments": {
                name: settings
                for name, settings in environments.items()
                if _is_valid({"environments": {name: settings}, "benchmarks": ["micro-stream"]})
            },
            "benchmarks": [
                name
                for name in BENCHMARKS
                if _is_valid({"environments": ["baremetal"], "benchmarks": [name]})
            ],
            "instruments": list(INSTRUMENTS),
        }
    )


def _is_valid(study: dict[str, object]) -> bool:
    try:
        load_study(study)
    except ValueError:
        return False
    return True
