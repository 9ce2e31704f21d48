"""Instrumented trials. They run after all timed ones, and never count towards a verdict."""

import json
import random
import re
import statistics
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.execution.trials import run_rounds
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import Watcher
from chpce_lab.errors import LabError
from chpce_lab.profiles.datasets.trials import (
    ABOUT,
    InstrumentedTrial,
    describe,
    instrumented,
    refusing_cells,
)
from chpce_lab.store import Store
from chpce_lab.study import Study
from chpce_lab.study.instruments import read_instruments
from chpce_runners.errors import Unavailable
from chpce_runners.instruments import INSTRUMENTS, InstrumentSpec, Pass, Subject, plan_passes
from chpce_runners.jobs import Job

# A simulation takes about a hundred times as long, so longer trials are simulated only on request.
_MOST_SECONDS_TO_SIMULATE = 20
_CACHE_MISSES = re.compile(r"l\d[di]?_misses")


def run_instrumented(
    study: Study,
    run_plan: RunPlan,
    nodes: Sequence[PreparedNode],
    recorder: TrialRecorder,
    root: Path,
    watcher: Watcher,
    stop: threading.Event,
) -> None:
    """Run what the store lacks of the instrumented trials of each finished comparison."""
    specs, shown = read_instruments(study.config.instruments), set[str]()

    def note_once(message: str) -> None:
        if message not in shown:
            shown.add(message)
            watcher.note(message)

    for comparison in run_plan.comparisons if specs else ():
        if stop.is_set() or comparison.plan.active:
            continue
        # A machine may be listed again for each architecture that it emulates.
        distinct = {node.remote: node for node in reversed(nodes) if comparison.fits(node)}
        chosen = list(reversed(distinct.values()))[: comparison.layout.nodes]
        if len(chosen) == comparison.layout.nodes:
            run = _InstrumentedRun(
                comparison, chosen, recorder, Store(root), watcher, stop, note_once
            )
            run.run(specs)
        else:
            note_once(f"Too few nodes are left for the instrumented trials of {comparison.label}.")


def describe_instruments(comparison: Comparison, node: PreparedNode) -> Iterator[str]:
    """Yield a dry run's line for each instrument."""
    for spec in read_instruments(comparison.study.config.instruments):
        try:
            passes = _plan(comparison, node, spec, comparison.baseline)
        except Unavailable as refusal:
            yield f"  {spec.name} is skipped: {refusal}"
            continue
        trials = len(passes) * spec.settings.repeats * len(comparison.cells)
        yield " ".join([f"  {spec.name}: up to {trials} instrumented trials.", *passes[0].notes])


def _plan(
    comparison: Comparison, node: PreparedNode, spec: InstrumentSpec, name: str
) -> list[Pass]:
    treatment = comparison.treatments[name]
    workload = treatment.workload
    mpi = comparison.spec(name).settings.mpi
    program = replace(workload.program_in(treatment.env), implementation=mpi)
    subject = Subject(comparison.job(node, name), program, workload.benchmark.hpcc_sections)
    return node.remote.call(plan_passes, spec, subject, modules=node.modules(workload))


class _InstrumentedRun:
    """Runs one comparison's instrumented trials."""

    def __init__(
        self,
        comparison: Comparison,
        nodes: Sequence[PreparedNode],
        recorder: TrialRecorder,
        store: Store,
        watcher: Watcher,
        stop: threading.Event,
        note_once: Callable[[str], None],
    ) -> None:
        self._comparison, self._nodes, self._recorder = (comparison, nodes, recorder)
        self._store, self._watcher, self._stop, self._note_once = store, watcher, stop, note_once
        self._benchmark = comparison.baseline_cell.benchmark
        self._used: dict[str, InstrumentSpec] = {}
        # Treatments without a successful round would only fail again under an instrument.
        self._cells = {
            name: cell.id
            for name, cell in comparison.cells.items()
            if comparison.plan.paired_rounds(name)
        }

    def run(self, specs: Sequence[InstrumentSpec]) -> None:
        for spec in specs:
            self._run(spec)
        asked = {spec.name for spec in specs}
        for instrument, spec in dict(self._used).items():
            fallback = INSTRUMENTS[instrument].fallback if instrument in INSTRUMENTS else ""
            if fallback not in asked and (refusing := self._refusing(instrument)):
                why = f"{instrument} cannot run in {', '.join(refusing)}"
                # In all, since two methods would show differences of their own.
                self._run(
                    spec.as_other(fallback), f"{why}, so {fallback} runs in all environments."
                )
        kinds = [INSTRUMENTS[spec.name](spec.settings) for spec in specs]
        for name in {kind.simulator for kind in kinds if kind.asks_for_caches()} - {"", *asked}:
            if not self._stop.is_set() and (lacking := self._without_cache_misses()):
                self._simulate(name, lacking)

    def _simulate(self, name: str, lacking: Sequence[str]) -> None:
        why = f"No cache miss could be counted in {', '.join(lacking)}"
        results = self._store.results(self._benchmark)
        seconds = max(
            statistics.median(trial["seconds"] for trial in results.good_rounds(cell).values())
            for cell in self._cells.values()
        )
        if self._comparison.benchmark.hpcc_sections:
            self._note_once(
                f"{why}, and {name} cannot tell HPCC's sections apart. For simulated misses of "
                "its kernels, add micro-stream, micro-dgemm or micro-gups to `benchmarks`."
            )
        elif seconds > _MOST_SECONDS_TO_SIMULATE:
            self._note_once(
                f"{why}, and {self._benchmark} runs too long to simulate unasked. "
                f"Add {name} to `instruments`, best with a smaller problem."
            )
        else:
            spec = InstrumentSpec(name, INSTRUMENTS[name].settings_type())
            self._run(spec, f"{why}, so {name} simulates the caches.")

    def _run(self, spec: InstrumentSpec, *notes: str) -> None:
        by_key: dict[str, dict[str, list[Pass]]] = defaultdict(dict)
        try:
            for name, plans in self._plans(spec, notes).items():
                for on_each_node in zip(*plans, strict=True):
                    noted = [
                        replace(one_pass, notes=(*notes, *one_pass.notes))
                        for one_pass in on_each_node
                    ]
                    by_key[describe(noted[0])["key"]][name] = noted
            for key, passes in by_key.items():
                self._used.setdefault(next(iter(passes.values()))[0].instrument, spec)
                self._run_pass(key, passes, spec.settings.repeats)
        except Unavailable as refusal:
            self._note_once(
                " ".join([*notes, f"Skipped {spec.name} for {self._benchmark}: {refusal}"])
            )

    def _plans(self, spec: InstrumentSpec, notes: Sequence[str]) -> dict[str, list[list[Pass]]]:
        """Return each treatment's passes on each node. Raises Unavailable if none has any."""
        plans: dict[str, list[list[Pass]]] = {}
        jobs: dict[str, Job] = {}
        refusals: dict[str, Unavailable] = {}
        for name in () if self._stop.is_set() else self._cells:
            jobs[name] = self._comparison.job(self._nodes[0], name)
            if same_job := next((other for other in plans if jobs[other] == jobs[name]), None):
                plans[name] = plans[same_job]
                continue
            try:
                own = [_plan(self._comparison, node, spec, name) for node in self._nodes]
                if len({tuple(describe(one_pass)["key"] for one_pass in plan) for plan in own}) > 1:
                    raise Unavailable("the nodes differ in what it can measure", "")
                plans[name] = own
            except Unavailable as refusal:
                refusals[name] = refusal
        if refusals and not plans:
            raise next(iter(refusals.values()))
        for name, reason in refusals.items():
            where = f"{self._benchmark} in {name}"
            self._note_once(" ".join([*notes, f"Skipped {spec.name} for {where}: {reason}"]))
        return plans

    def _run_pass(self, key: str, passes: Mapping[str, Sequence[Pass]], repeats: int) -> None:
        """Run one pass of each treatment. `passes` maps its name to that pass on each node."""
        one_pass = next(iter(passes.values()))[0]
        done = Counter(t.record["cell"] for t in self._stored() if t.key == key)
        jobs = [{name: own[n].job for name, own in passes.items()} for n in range(len(self._nodes))]
        for name, job in jobs[0].items():
            about = json.dumps(describe(passes[name][0])).encode()
            jobs[0][name] = replace(job, files={**job.files, ABOUT: about})
        order, refusing = list[str](), self._refusing(one_pass.instrument)
        for rep in range(repeats):
            names = [name for name in passes if done[self._cells[name]] <= rep]
            names = [name for name in names if name not in refusing]
            random.Random(f"{self._comparison.study.config.seed} {rep}").shuffle(names)
            order += names
        for note in one_pass.notes if order else ():
            self._note_once(note)
        while order and not self._stop.is_set():
            self._watcher.block(self._comparison)
            # Incomplete rounds are discarded, so each trial is a round of its own.
            rounds = [Round("instrumented", (name,)) for name in order]
            first, *peers = self._nodes
            trials = run_rounds(
                self._comparison, first, self._recorder, rounds, peers, jobs, one_pass.instrument
            )
            with closing(trials):
                for name, trial in trials:
                    order.pop(0)
                    if trial.status != "ok":
                        reason = f"under {one_pass.instrument}, {trial.reason}"
                        self._watcher.trial(self._comparison, name, replace(trial, reason=reason))
                    if trial.status != "ok" or name in self._refusing(one_pass.instrument):
                        order = [other for other in order if other != name]
                        break
                    if self._stop.is_set():
                        break

    def _refusing(self, instrument: str) -> list[str]:
        """Return the treatments in which an instrument that has a fallback could not run."""
        if instrument not in INSTRUMENTS or not INSTRUMENTS[instrument].fallback:
            return []
        cells = refusing_cells(self._store, self._benchmark, instrument)
        return [name for name, cell in self._cells.items() if cell in cells]

    def _stored(self) -> list[InstrumentedTrial]:
        return instrumented(self._store, self._benchmark, set(self._cells.values()))

    def _without_cache_misses(self) -> list[str]:
        counted = set()
        for trial in self._stored():
            if trial.instrument in INSTRUMENTS and INSTRUMENTS[trial.instrument].simulator:
                try:
                    if any(map(_CACHE_MISSES.fullmatch, trial.measure().sources)):
                        counted.add(trial.record["cell"])
                except LabError as error:
                    self._note_once(f"Trial {trial.record['id']} cannot be read: {error}")
        return [name for name, cell in self._cells.items() if cell not in counted]
