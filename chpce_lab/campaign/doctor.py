"""Finding out what works on the nodes, by trying it."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.campaign.nodes.cluster import Note
from chpce_lab.campaign.nodes.node_set import open_node_set
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.remote.node import Node
from chpce_lab.study import Study, load_study
from chpce_lab.study.instruments import read_instruments
from chpce_lab.study.validation import field_types
from chpce_runners.environments import RUNTIMES, Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.instruments import INSTRUMENTS, Subject, plan_passes
from chpce_runners.jobs import Job, Step
from chpce_runners.launchers.check import check_launcher
from chpce_runners.system.facts import NodeFacts

_NODES_AT_ONCE = 64

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    """One thing that was tried. `detail` is its version, or why it does not work."""

    kind: str
    name: str
    works: bool
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class Checkup:
    """What was found on one node."""

    arch: str
    facts: NodeFacts
    findings: list[Finding]

    @property
    def summary(self) -> str:
        facts = self.facts
        size = f"{len(facts.cores)} cores, {facts.memory / 2**30:.0f} GiB"
        return f"{facts.host}: {self.arch}, {facts.cpu}, {size}, Linux {facts.kernel}"


def examine(study: Study | None = None, note: Note = lambda _: None) -> list[Checkup]:
    """Try a study's environments and benchmarks on each of its nodes; without one, all here."""
    checked = study or _everything()
    log.info("Checking the environments %s.", ", ".join(checked.environments))

    def check(node: Node) -> list[Checkup]:
        return [
            Checkup(prepared_node.arch, node.facts, list(_findings(checked, prepared_node)))
            for prepared_node in node_set.prepared_on(node)
        ]

    with (
        open_node_set(checked, note=note) as node_set,
        ThreadPoolExecutor(_NODES_AT_ONCE) as threads,
    ):
        try:
            node_set.prepared_nodes()
            return [checkup for found in threads.map(check, node_set.nodes) for checkup in found]
        finally:
            node_set.end_work()


def _findings(study: Study, prepared_node: PreparedNode) -> Iterator[Finding]:
    for env in study.environments:
        runtime = prepared_node.runtime(env)
        if isinstance(runtime, Unavailable):
            yield _refused("environment", env, runtime)
        else:
            detail = [runtime.version, "emulated" if runtime.emulated else ""]
            detail += [f"on {hosts}" for hosts in study.environments[env].hosts]
            yield Finding("environment", env, True, ", ".join(filter(None, detail)))
    launchers = {}
    working = [env for env in study.environments if isinstance(prepared_node.runtime(env), Runtime)]
    for workload in {w.name: w for w in study.workloads}.values():
        usual = prepared_node.program(workload)
        for env in dict.fromkeys([study.baseline, *working]):
            program, name = prepared_node.program(workload, env), workload.name
            if env != study.baseline:
                if program is usual:
                    continue
                name += f" in {env}"
            if isinstance(program, Unavailable):
                yield _refused("benchmark", name, program)
                continue
            found = program.recipe.partition(": ")[0] or program.executable
            yield Finding(
                "benchmark", name, True, f"{found}, in the image" if program.image_file else found
            )
            if program.launcher and not program.launcher_in_image:
                launchers[program.launcher] = prepared_node.modules(workload)
    for launcher, modules in launchers.items():
        try:
            prepared_node.node.call(check_launcher, launcher, modules=modules)
            yield Finding("launcher", str(launcher), True, launcher.path)
        except Unavailable as refusal:
            yield _refused("launcher", str(launcher), refusal)
    yield from _instrument_findings(study, prepared_node)


def _instrument_findings(study: Study, prepared_node: PreparedNode) -> Iterator[Finding]:
    subject, modules = Subject(Job((Step(("true",)),))), prepared_node.node_type.modules
    for spec in read_instruments(study.config.instruments):
        try:
            first = prepared_node.node.call(plan_passes, spec, subject, modules=modules)[0]
            yield Finding(
                "instrument", spec.name, first.instrument == spec.name, " ".join(first.notes)
            )
        except Unavailable as refusal:
            yield _refused("instrument", spec.name, refusal)


def _refused(kind: str, name: str, refusal: Unavailable) -> Finding:
    return Finding(kind, name, False, refusal.reason, refusal.remedy)


def _everything() -> Study:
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
