"""The answers to a study's questions, as one table and one text."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chpce_lab.analysis.causes import COLUMNS, cause_table
from chpce_lab.campaign.planning.comparisons import sweep_label
from chpce_lab.diagnosis.answer.rows import rows_of
from chpce_lab.diagnosis.answer.text import answer_text, gap_sentence, wrapped
from chpce_lab.diagnosis.experiments.diagnosis import Diagnosis

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Answer:
    """All that one call of `why` has found."""

    diagnoses: Sequence[Diagnosis]
    unmeasured: Sequence[str]
    """A sentence for each environment and workload that has no results."""

    @property
    def has_failures(self) -> bool:
        """Whether an environment could not be measured, or stopped working."""
        return bool(self.unmeasured) or any(each.ending == "failure" for each in self.diagnoses)

    def text(self) -> str:
        """Return the answers for a terminal, the largest gap first."""
        answers = [answer_text(each, rows_of(each)) for each in self.diagnoses]
        return "\n\n".join([*answers, *map(wrapped, self.unmeasured)])

    def table(self) -> "pd.DataFrame":
        """Return the table of `lab.why`."""
        table = cause_table(self._records())
        table.attrs |= self._summary()
        return table

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        rows = [{name: _plain(value) for name, value in row.items()} for row in self._records()]
        return {**self._summary(), "rows": rows}

    def json(self) -> str:
        """Return `as_dict` as text."""
        return json.dumps(self.as_dict(), indent=2)

    def by_cell(self) -> dict[str, dict[str, Any]]:
        """Return each gap's answer as it is stored, by the cell of its slow side."""
        answers = {}
        for each in self.diagnoses:
            alone = Answer([each], []).as_dict()
            answers[each.question.comparison.cells[each.question.env].id] = {
                "sentence": alone["sentences"][0],
                "text": alone["text"],
                "gap": {name: _plain(value) for name, value in alone["gaps"][0].items()},
                "rows": alone["rows"],
            }
        return answers

    def _summary(self) -> dict[str, Any]:
        gaps = [
            {
                **_place(each),
                "baseline": each.question.baseline,
                "exists": bool(each.gap.exists),
                "ratio": math.exp(each.gap.log_ratio.value),
                "trials": each.trials,
                "ending": each.ending,
            }
            for each in self.diagnoses
        ]
        sentences = [*map(gap_sentence, self.diagnoses), *self.unmeasured]
        return {"sentences": sentences, "text": self.text(), "gaps": gaps}

    def _records(self) -> list[dict[str, Any]]:
        records = [
            {
                **vars(row),
                **_place(diagnosis),
                **dict(zip(("share", "low", "high"), row.share, strict=True)),
                "remedy": str(row.remedy),
                "remedy_study": row.remedy.study,
                "remedy_flag": row.remedy.flag,
                "closes": row.closes.value,
            }
            for diagnosis in self.diagnoses
            for row in rows_of(diagnosis)
        ]
        return [{name: record[name] for name in COLUMNS} for record in records]


def _place(diagnosis: Diagnosis) -> dict[str, Any]:
    question, comparison = diagnosis.question, diagnosis.question.comparison
    return {
        "benchmark": comparison.workload.name,
        "env": question.env,
        "metric": question.row_label,
        "arch": comparison.baseline_cell.arch,
        "threads": comparison.layout.threads,
        "sweep": sweep_label(comparison.study, comparison.workload, comparison.layout.nodes),
    }


def _plain(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
