"""The error rates at which rows are confirmed: within their study, and for a gate over them all."""

import numpy as np

from chpce_lab.analysis.comparison.pairing import Samples
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE, confirmation_rates


def budgets_of(batches: list[Samples]) -> list[Floats]:
    """Return each batch's error rates as [rows, 3]: for the interval, its study and the table.

    Data that come from no store are one study, whose rows are those of the table.
    """
    headline_rows = sum(int(batch.labels["headline"].sum()) for batch in batches)
    in_table = headline_rows, sum(len(batch.labels) for batch in batches) - headline_rows
    of_table = confirmation_rates(*in_table)
    rates = [
        np.where(
            np.isnan(batch.confirmation_rates),
            np.where(batch.labels["headline"], *of_table),
            batch.confirmation_rates,
        )
        for batch in batches
    ]
    # Each study has 5% of its own, so a table of several scales them down.
    total = round(sum(float(part.sum()) for part in rates), 12)
    scale = min(1.0, ERROR_RATE / total)
    return [np.column_stack([np.full(len(part), ERROR_RATE), part, part * scale]) for part in rates]
