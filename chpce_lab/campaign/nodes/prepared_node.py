"""A node as one node type, with its probed environments and prepared programs."""

import copy
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from chpce_lab.campaign.remote.node import Node
from chpce_lab.study import Study
from chpce_lab.study.cluster import NodeType
from chpce_lab.study.workloads import Workload
from chpce_runners.build.emulation import Emulation
from chpce_runners.environments import Runtime
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import probe_environment
from chpce_runners.execution.image_programs import has_real_image, prepare_for_image
from chpce_runners.execution.probe.findings import Finding
from chpce_runners.programs import Prepared, prepare_program
from chpce_runners.system.facts import NodeFacts

EnvHosts = Mapping[str, tuple["PreparedNode", Runtime | Unavailable]]
"""The first node and the runtime of each environment that has its own hosts."""

FAMILIES = ("x86_64", "aarch64", "ppc64le", "riscv64", "s390x")

log = logging.getLogger(__name__)


class PreparedNode:
    """Probes each environment and prepares each program once, and caches failures too.

    Attributes
    ----------
    remote : Node
        Runs functions on the machine.
    arch : str
        The name of its node type, with which its results are labelled.
    probed : dict
        What the probe of the ranks has found, for each layout that this node has led.
    """

    def __init__(
        self, study: Study, node: Node, arch: str, node_type: NodeType, env_hosts: EnvHosts
    ) -> None:
        self.remote, self.arch, self.node_type = node, arch, node_type
        self._study, self._env_hosts = study, env_hosts
        self.probed: dict[str, Sequence[Finding]] = {}
        self._runtimes: dict[str, Runtime | Unavailable] = {}
        self._programs: list[tuple[object, Prepared | Unavailable]] = []

    @property
    def facts(self) -> NodeFacts:
        """The machine's facts, with the emulated architecture if there is one."""
        return replace(self.remote.facts, arch=self.node_type.emulate or self.remote.facts.arch)

    def on(self, share: Node) -> "PreparedNode":
        """Return a copy that runs on some of the machine's CPUs. See `Node.share`."""
        moved = copy.copy(self)
        moved.remote = share
        return moved

    def for_study(self, study: Study, env_hosts: EnvHosts) -> "PreparedNode":
        """Return a copy for another study, which shares what is probed and prepared."""
        other = copy.copy(self)
        other._study, other._env_hosts = study, env_hosts
        return other

    def modules(self, workload: Workload) -> tuple[str, ...]:
        """Return the environment modules to load for a workload."""
        return (*self.node_type.modules, *workload.benchmark.parameters.modules)

    def runtime(self, env: str) -> Runtime | Unavailable:
        """Return an environment's runtime on this node, or why it is unavailable."""
        if env in self._env_hosts:
            own, runtime = self._env_hosts[env]
            if (machine := own.arch) == self.facts.arch:
                return runtime
            return Unavailable(f"its hosts are {machine}", f"Name {self.facts.arch} hosts for it.")
        spec, modules = self._study.environments[env], self.node_type.modules
        if (key := repr(spec)) not in self._runtimes:
            try:
                self._runtimes[key] = self.remote.call(probe_environment, spec, modules=modules)
            except Unavailable as refusal:
                self._runtimes[key] = refusal
            log.info("%s: %s is %s", self.remote.name, env, _described(self._runtimes[key]))
        return self._runtimes[key]

    def program(self, workload: Workload, env: str = "") -> Prepared | Unavailable:
        """Return an env's program, by default the baseline's, or why it is unavailable."""
        env = env or self._study.baseline
        spec, program = self._study.environments[env], workload.program_in(env)
        in_image = has_real_image(spec) and not type(workload.benchmark).procedure
        has_own_program = in_image or env in workload.benchmark.parameters.by_env
        if has_own_program and env in self._env_hosts and self.remote.ssh_name not in spec.hosts:
            return self._env_hosts[env][0].program(workload, env)
        if spec.settings.mpi and program.mpi:
            program = replace(program, implementation=spec.settings.mpi)
        key = program, self.modules(workload), spec if in_image else None
        for known, prepared in self._programs:
            if known == key:
                return prepared
        runtimes = map(self.runtime, self._study.environments)
        portable = any(isinstance(r, Runtime) and r.needs_portable_builds for r in runtimes)
        arguments = program, portable, self._emulation()
        try:
            if in_image:
                prepared = self.remote.call(prepare_for_image, spec, *arguments, modules=key[1])
            else:
                prepared = self.remote.call(prepare_program, *arguments, modules=key[1])
        except Unavailable as refusal:
            prepared = refusal
        found = (
            f"unavailable: {prepared}" if isinstance(prepared, Unavailable) else prepared.executable
        )
        log.info("%s: the program of %s in %s is %s", self.remote.name, workload.name, env, found)
        self._programs.append((key, prepared))
        return prepared

    def _emulation(self) -> Emulation | None:
        arch, root = self.node_type.emulate, self.node_type.root or ""
        if root.startswith(("./", "../")):
            root = str(self._study.folder / root)
        return Emulation(arch, root) if arch else None


def _described(probed: Runtime | Unavailable) -> str:
    if isinstance(probed, Unavailable):
        return f"unavailable: {probed}"
    facts = {"version": probed.version, "identity": probed.identity, **probed.details}
    return "; ".join(["ready", *(f"{name} {value}" for name, value in facts.items() if value)])


def prepare_node(study: Study, node: Node, env_hosts: EnvHosts) -> list[PreparedNode]:
    """Return a node as its own type, and as each type that it emulates."""
    cluster = study.config.cluster
    real = _type_of(node, cluster.real_types())
    if real in FAMILIES and node.machine in FAMILIES and real != node.machine:
        raise study.error(
            ("cluster", "node_types", real),
            f"{node.name} is {node.machine}, and its results would be labelled {real}. "
            f"Give this type the `partition` or `hosts` of your {real} nodes.",
        )
    node.set_variables(_variables(cluster.node_type(real or "")))
    if not cluster.node_types:
        return [PreparedNode(study, node, node.machine, cluster.node_type(), env_hosts)]
    return [
        PreparedNode(study, node, name, cluster.node_type(name), env_hosts)
        for name, node_type in cluster.node_types.items()
        if name == real or node_type.emulate
    ]


def _type_of(node: Node, types: Mapping[str, NodeType]) -> str | None:
    """Return the type that the node was requested as, else by its name or architecture."""
    listed = (name for name, node_type in types.items() if node.name in node_type.hosts)
    if name := node.node_type or next(listed, ""):
        return name
    rest = [name for name, node_type in types.items() if not node_type.hosts]
    if node.machine in rest:
        return node.machine
    return rest[0] if len(rest) == 1 and rest[0] not in FAMILIES else None


def _variables(node_type: NodeType) -> dict[str, str]:
    path = ":".join([*node_type.path, "$PATH"]) if node_type.path else None
    given = {"PATH": path, "TMPDIR": node_type.tmpdir, "CHPCE_CACHE": node_type.cache}
    return {name: value for name, value in given.items() if value}
