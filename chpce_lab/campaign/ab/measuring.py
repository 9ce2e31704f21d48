"""Running the study of an `ab` call, into a temporary store unless one is named."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from chpce_lab.analysis.ab.run import AbRun
from chpce_lab.campaign.ab.commands import CommandLine
from chpce_lab.campaign.ab.environments import unused_name
from chpce_lab.campaign.ab.progress import AbProgress
from chpce_lab.campaign.ab.rewording import in_ab_terms
from chpce_lab.campaign.ab.study import AbRequest, build_study, save_study
from chpce_lab.campaign.run import run
from chpce_lab.errors import LabError, StudyError
from chpce_lab.paths import expanded
from chpce_lab.store import open_store
from chpce_lab.store.folder import is_store
from chpce_lab.study import load_study

if TYPE_CHECKING:
    import pandas as pd


def ab(
    *commands: CommandLine,
    env: str | Sequence[str] = (),
    repeats: int | None = None,
    budget: float | str | None = None,
    warmup: int = 1,
    margin: float | str | None = None,
    threads: int | Sequence[int] | None = None,
    mpi: bool = False,
    metric: str | None = None,
    better: str = "lower",
    interleave: str = "slices",
    summary: str = "median",
    store: str | os.PathLike[str] | None = None,
    save_study: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> "pd.DataFrame":
    """Run commands in turns, in the current folder, and compare each with the first.

    Parameters
    ----------
    *commands : str or list of str
        Lines as a shell takes them, or lists of words. They are called a, b, c and so on.
    env : str or list of str, optional
        Each `RUNTIME` or `RUNTIME:IMAGE`. Every command runs in every one.
    repeats : int, optional
        The number of rounds. By default it goes on until the verdict is clear.
    budget : float or str, optional
        No round starts after this time, like 90 or "10m". Without `repeats`, 60 seconds.
    warmup : int
        Rounds that run first and do not count.
    margin : float or str, optional
        The difference that does not matter, like 0.03 or "3%", which is the default.
    threads : int or list of int, optional
        Pin each command to this many cores. By default nothing is pinned.
    mpi : bool
        Start each command under its MPI's launcher, with a rank for each thread.
    metric : str, optional
        A regular expression with one group. The number that it finds in a command's output is
        compared instead of the time.
    better : {"lower", "higher"}
        Which way `metric` is better.
    interleave : {"slices", "rounds"}
        With slices the commands are alive together and take turns every 10 ms, wherever that
        hides no cost. With rounds, each runs to its end before the next starts.
    summary : {"median", "iqr", "mean"}
        How the columns `baseline` and `value` are summarized.
    store : path, optional
        Keep the trials there, as a new benchmark. By default nothing is kept.
    save_study : path, optional
        Write the study to this file, for `chpce run`.
    progress : bool
        Show the round and the time while it runs.

    Returns
    -------
    pandas.DataFrame
        The table of `compare`. Its `attrs` also hold `sentences`, one for each row, and `names`,
        what each name in the column `env` stands for.

    Raises
    ------
    LabError
        If a command fails or is missing, or an environment cannot run.

    Examples
    --------
    >>> table = ab("true", "sleep 0.05", repeats=6, progress=False)
    >>> table[["env", "against", "rounds"]]
      env against  rounds
    0   b       a       6
    """
    from chpce_lab.analysis.ab.table import ab_table

    envs = [env] if isinstance(env, str) else env
    request = AbRequest(
        commands, envs, repeats, budget, warmup, margin, threads, mpi, metric, better, interleave
    )
    with run_ab(request, store, save_study, progress) as finished:
        return ab_table(finished, summary)


@contextmanager
def run_ab(
    request: AbRequest,
    store: str | os.PathLike[str] | None,
    study_file: str | os.PathLike[str] | None,
    progress: bool = True,
    before_trials: Callable[[], None] = lambda: None,
) -> Iterator[AbRun]:
    """Run an `ab` call, and yield its result while its store exists."""
    with ExitStack() as stack:
        if store is None:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chpce-ab-")))
        else:
            root = expanded(store)
        # Under a name of its own, so that no earlier trial is resumed or judged.
        name = unused_name("ab", open_store(root).benchmarks() if is_store(root) else [])
        entries, descriptions = build_study(request, name)
        try:
            study = load_study(entries)
            if study_file is not None:
                save_study(dict(study.document.data), expanded(study_file))
            watcher = AbProgress(study, root, descriptions, progress, before_trials)
            run(study, root, progress=watcher, netcdf=False)
        except StudyError as error:
            raise LabError(in_ab_terms(str(error))) from None
        except Exception as error:
            if store is None:
                vars(error).pop("__notes__", None)  # They point to the temporary store's log.
            raise
        budget, rounds = study.config.budget, study.config.repeats.min
        yield AbRun(
            root,
            store is not None,
            name,
            descriptions,
            budget,
            rounds,
            watcher.round_seconds,
            entries,
        )
