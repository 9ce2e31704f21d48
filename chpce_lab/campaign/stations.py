"""A node in the role of a node type, and what has been made ready on it."""

from collections.abc import Sequence
from dataclasses import replace

from chpce_lab.campaign.node import Node
from chpce_lab.study import Study
from chpce_lab.study.cluster import NodeType
from chpce_lab.study.workloads import Workload
from chpce_runners.block import probe_environment
from chpce_runners.emulation import Emulation
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.facts import NodeFacts
from chpce_runners.programs import Prepared, Program, prepare_program


class Station:
    """Probes each environment and prepares each program once. A refusal is remembered too."""

    def __init__(self, study: Study, node: Node, arch: str, node_type: NodeType) -> None:
        self.node, self.arch, self.node_type = node, arch, node_type
        self._study = study
        self._runtimes: dict[str, Runtime | Unavailable] = {}
        self._programs: list[tuple[Program, tuple[str, ...], Prepared | Unavailable]] = []

    @property
    def facts(self) -> NodeFacts:
        return replace(self.node.facts, arch=self.node_type.emulate or self.node.facts.arch)

    def modules(self, workload: Workload) -> tuple[str, ...]:
        return (*self.node_type.modules, *workload.benchmark.parameters.modules)

    def runtime(self, env: str) -> Runtime | Unavailable:
        """Return what an environment is here, or why a command does not run in it."""
        spec, modules = self._study.environments[env], self.node_type.modules
        if (key := repr(spec)) not in self._runtimes:
            try:
                self._runtimes[key] = self.node.call(probe_environment, spec, modules=modules)
            except Unavailable as refusal:
                self._runtimes[key] = refusal
        return self._runtimes[key]

    def program(self, workload: Workload) -> Prepared | Unavailable:
        """Return a workload's program as found or built here, or why that failed."""
        modules = self.modules(workload)
        for program, its_modules, prepared in self._programs:
            if (program, its_modules) == (workload.program, modules):
                return prepared
        runtimes = map(self.runtime, self._study.environments)
        portable = any(isinstance(r, Runtime) and r.needs_portable_builds for r in runtimes)
        try:
            arguments = workload.program, portable, self._emulation()
            prepared = self.node.call(prepare_program, *arguments, modules=modules)
        except Unavailable as refusal:
            prepared = refusal
        self._programs.append((workload.program, modules, prepared))
        return prepared

    def _emulation(self) -> Emulation | None:
        arch, root = self.node_type.emulate, self.node_type.root or ""
        if root.startswith(("./", "../")):
            root = str(self._study.folder / root)
        return Emulation(arch, root) if arch else None


def assign_node_types(study: Study, nodes: Sequence[Node]) -> list[Station]:
    """Return each node under its value of `arch`, and again under each emulated one."""
    types = study.outline.cluster.node_types
    if not types:
        return [Station(study, node, node.facts.arch, NodeType()) for node in nodes]
    real = [name for name, node_type in types.items() if not node_type.emulate]
    families = {node.facts.arch for node in nodes}
    stations = []
    for name, node_type in types.items():
        is_a_label = real == [name] and len(families) == 1 and name not in _FAMILIES
        serving = [n for n in nodes if node_type.emulate or is_a_label or n.facts.arch == name]
        if not serving:
            raise study.error(
                ("cluster", "node_types", name),
                f"No node is of this type: the cluster has {', '.join(sorted(families))}. "
                "Remove it, or run on a cluster that has such nodes.",
            )
        stations += [Station(study, node, name, node_type) for node in serving]
    return stations


_FAMILIES = ("x86_64", "aarch64", "ppc64le", "riscv64", "s390x")
