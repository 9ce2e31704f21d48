"""The papers' claims as a list that opens each with its outcome."""

from dataclasses import dataclass

import pandas as pd

from chpce_lab.analysis.claims.rules import CONTRADICTED, HOLDS, NO_DATA, UNDECIDED
from chpce_lab.analysis.table.wording import counted, listed
from chpce_lab.report.answer.rendering import render

_VERBS = {
    HOLDS: ("holds", "hold"),
    CONTRADICTED: ("is contradicted", "are contradicted"),
    UNDECIDED: ("is undecided", "are undecided"),
}


@dataclass(frozen=True)
class ClaimList:
    """Claims with their outcomes, the decided ones first. Those without data are folded away.

    Parameters
    ----------
    data : pandas.DataFrame
        Rows of `check_claims`.
    advice : str
        What to run for the claims that have no data.
    """

    data: pd.DataFrame
    advice: str = ""

    def __str__(self) -> str:
        counts = self.data["outcome"].value_counts()
        total, absent = counted(len(self.data), "claim"), int(counts.get(NO_DATA, 0))
        if absent == len(self.data):
            return f"These results can test none of the {total}."
        parts = (
            f"{n} {verbs[n > 1]}" for o, verbs in _VERBS.items() if (n := int(counts.get(o, 0)))
        )
        return f"These results can test {len(self.data) - absent} of the {total}: {listed(parts)}."

    def html(self) -> str:
        """Render the list.

        Returns
        -------
        str
            HTML with all text escaped.
        """
        rows = self.data.to_dict("records")
        return render(
            "claims.html",
            tally=str(self),
            tested=[row for outcome in _VERBS for row in rows if row["outcome"] == outcome],
            absent=[row for row in rows if row["outcome"] == NO_DATA],
            advice=self.advice,
        )

    def _repr_html_(self) -> str:
        return self.html()
