"""The commands that give open rows more rounds."""

import os
import shlex

import numpy as np
import pandas as pd

from chpce_lab.analysis.stats.intervals import MAX_VALUES
from chpce_lab.analysis.stats.rules import NAME
from chpce_lab.analysis.table.wording import counted, label
from chpce_lab.shipped import shipped
from chpce_lab.store import Store


def invitations(table: pd.DataFrame, store: Store) -> list[str]:
    """Return a sentence for each study with open headline rows. It ends in the study's command.

    A row is open if it is undecided, or has too few rounds to be confirmed. The command asks for
    the median of the rounds that they need. The first release did not record a study's file, so of
    its studies one is named. A study that never had a file, as in `chpce ab`, gets no sentence.
    """
    if store.path.resolve().is_relative_to(shipped("data")):
        return []
    needed = table[["rounds_needed", "rounds to confirm"]].max(axis=1)
    needed = needed.where(table["headline"] & ~table["control"] & table["paired"])
    sentences, without_file, rules = [], [], table["stopping rule"].astype(str)
    for run in store.latest_runs():
        cells = {planned.cell for planned in run.wants}
        of_study = needed[table["value_cell"].isin(cells) & table["baseline_cell"].isin(cells)]
        if not len(rounds := np.sort(of_study[of_study <= MAX_VALUES])):
            continue
        repeats = int(rounds[len(rounds) // 2])
        gain = f"{(rounds <= repeats).sum()} of {counted(of_study.count(), 'open row')}"
        options = shlex.join(["--store", str(store.path), "--repeats", str(repeats)])
        if (file := (store.path / run.source).resolve()).is_file():
            name = shlex.quote(min(str(file), os.path.relpath(file), key=len))
            sentences.append(f"To decide about {gain}: chpce run {name} {options}")
        elif run.source or any(rules[of_study.index].str.startswith(f"{NAME}/1 ")):
            without_file = [
                f"To decide about {gain}, with the file of the study {label(run.name)} as STUDY: "
                f"chpce run STUDY {options}"
            ]
    return sentences + without_file
