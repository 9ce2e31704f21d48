"""`why`: from a study to the causes of its slowdowns."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from distributed import Client
from pydantic import TypeAdapter, ValidationError

from chpce_lab.campaign.execution.preparation import Campaign, prepare_campaign
from chpce_lab.campaign.progress import ProgressBar, Watcher
from chpce_lab.campaign.run import run_study
from chpce_lab.diagnosis.answer.table import Answer
from chpce_lab.diagnosis.experiments.diagnosis import Diagnosis, diagnose
from chpce_lab.diagnosis.experiments.progress import WhyProgress
from chpce_lab.diagnosis.experiments.questions import Question, question_about
from chpce_lab.diagnosis.experiments.runner import Runner, open_runner
from chpce_lab.errors import LabError, suggest
from chpce_lab.fields import Duration
from chpce_lab.paths import expanded
from chpce_lab.store import Store, open_store
from chpce_lab.store.answers import add_answers
from chpce_lab.store.folder import is_store
from chpce_lab.study import Study, load_study
from chpce_lab.study.environments import entry_of
from chpce_lab.study.loader import CONTROL, StudySource

if TYPE_CHECKING:
    import pandas as pd

# Without a budget, each gap gets the longer of these.
_SECONDS_PER_GAP, _TRIALS_PER_GAP = 600, 150
_NO_TIME = "The time budget is spent. The same command goes on from here."


def why(
    study: StudySource | Study,
    store: str | os.PathLike[str] = "results",
    env: str | None = None,
    *,
    budget: float | str | None = None,
    client: Client | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Find by experiment why environments are slower than the baseline.

    The study is run first if the store has no results of it. Experiments are kept in the
    store's folder `why`, so a second call goes on where the first one ended.

    Parameters
    ----------
    study : path, dict or Study
        The study file, or its content.
    store : path
        The folder of results.
    env : str, optional
        The one environment to explain. By default, all.
    budget : float or str, optional
        No round starts after this time, like 90 or "10m". By default the experiments get the
        study's `budget`. Without one, each gap gets 10 minutes, or the time of 150 trials if that
        is longer.
    client : distributed.Client, optional
        A Dask cluster to run on, instead of the study's `cluster:`.
    progress : bool
        Show what is being tried.

    Returns
    -------
    pandas.DataFrame
        For each gap, best first, a row for each `cause` with its `evidence`, `status`, `share`
        of the gap (from `low` to `high`) and `remedy`, and a row `unexplained`. Without a gap
        there are no rows. `attrs["text"]` is what `chpce why` prints.

    Raises
    ------
    LabError
        If the study is invalid, has no such environment, or its nodes cannot be used.

    Examples
    --------
    >>> table = why("study.yml", "results", "docker")  # doctest: +SKIP
    >>> table.query("status == 'proved'")[["cause", "share", "remedy"]]  # doctest: +SKIP
    """
    return find_answer(study, store, env, budget, client, progress).table()


def find_answer(
    study: StudySource | Study,
    store: str | os.PathLike[str],
    env: str | None = None,
    budget: float | str | None = None,
    client: Client | None = None,
    progress: bool = True,
) -> Answer:
    """Do the work of `why`, which describes the parameters."""
    study = study if isinstance(study, Study) else load_study(study)
    root, envs, seconds = expanded(store).absolute(), _chosen(study, env), _seconds(budget)
    if seconds:
        study = replace(study, outline=study.config.model_copy(update={"budget": seconds}))
    bar = ProgressBar() if progress else Watcher()
    # The nodes are connected once, for the study and all experiments.
    with prepare_campaign(study, root, client, bar.note) as campaign:
        study, started = campaign.study, time.monotonic()  # A fresh result gets new experiments.
        if not is_store(root) or _lacks_results(campaign, envs):
            run_study(study, root, bar, threading.Event(), lent=campaign.node_set.lend(study))
        if not seconds:  # The study's own budget holds for its rounds, and again for experiments.
            started = time.monotonic()
        ends = study.config.budget and started + study.config.budget
        results = open_store(root)
        questions, unmeasured = _questions(campaign, envs, results)
        with open_runner(study, root, campaign.node_set, WhyProgress(progress)) as runner:
            diagnoses = _diagnose_all(questions, results, runner, ends)
            answer = Answer(sorted(diagnoses, key=lambda each: not each.gap.exists), unmeasured)
            add_answers(runner.writer, answer.by_cell())
    return answer


def _chosen(study: Study, env: str | None) -> list[str]:
    others = [name for name in study.environments if name != study.baseline]
    if env == study.baseline and others:
        raise LabError(f"{env} is the baseline. Name one of the others: {', '.join(others)}.")
    if env is None and study.config.control:
        others.remove(CONTROL)
    if not others:
        message = "`why` compares an environment with the baseline. Add a second one."
        raise study.error(("environments",), message)
    if env is None or env in others:
        return [env] if env else others
    # The name of a swept entry stands for all of its environments.
    written = [*study.config.environments, CONTROL]
    if swept := [name for name in others if entry_of(name, written) == env]:
        return swept
    raise LabError(f"The study has no environment {env!r}. {suggest(env, others)}")


def _seconds(budget: float | str | None) -> float | None:
    try:
        return None if budget is None else TypeAdapter(Duration).validate_python(budget)
    except ValidationError:
        raise LabError(f"Cannot read the budget {budget!r}. Write it like 90s or 10m.") from None


def _lacks_results(campaign: Campaign, envs: Sequence[str]) -> bool:
    """Tell whether a workload has never run in one of these environments."""
    for comparison in campaign.run_plan.comparisons:
        results = campaign.earlier(comparison.workload.name)
        cells = [cell for env, cell in comparison.cells.items() if env in envs]
        if not results or not all(cell.id in results.counted for cell in cells):
            return True
    return False


def _questions(
    campaign: Campaign, envs: Sequence[str], store: Store
) -> tuple[list[Question], list[str]]:
    """Return the questions, the largest gap first, and why others cannot be asked."""
    questions = []
    unmeasured = [
        f"{cell.env} was skipped: {cell.skipped}"
        for cell in campaign.run_plan.wants
        if cell.skipped and cell.env in envs
    ]
    for comparison in campaign.run_plan.comparisons:
        results = store.results(comparison.workload.name)
        for env in (env for env in envs if env in comparison.cells):
            if question := question_about(comparison, env, results):
                questions.append(question)
                continue
            cells = comparison.baseline_cell, comparison.cells[env]
            trials = (trial for cell in cells for trial in results.counted.get(cell.id, ()))
            reason = next((t["reason"] for t in trials if t["status"] != "ok"), _NO_TIME)
            unmeasured.append(f"{env} has no result in {comparison.label}. {reason}".strip())
    questions.sort(key=lambda question: -question.slowdown)
    return questions, list(dict.fromkeys(unmeasured))


def _diagnose_all(
    questions: Sequence[Question], store: Store, runner: Runner, ends: float | None
) -> list[Diagnosis]:
    diagnoses = []
    proved: dict[str, set[str]] = defaultdict(set)
    for number, question in enumerate(questions):
        seconds = max(_SECONDS_PER_GAP, _TRIALS_PER_GAP * question.trial_seconds)
        if ends:
            # Clear gaps divide the time equally, and the others get what those leave.
            sharing = [each for each in questions[number + 1 :] if each.slowdown > 0]
            seconds = (ends - time.monotonic()) / (1 + len(sharing))
        diagnoses.append(found := diagnose(question, store, runner, seconds, proved[question.env]))
        proved[question.env].update(found.findings.proved if found.findings else ())
    return diagnoses
