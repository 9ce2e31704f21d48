"""The columns of the verdict table. A study's parameters may not take these names."""

# The dimensions of the data (env, arch, threads, size, ...) stand between these two groups.
LEADING = ("benchmark", "variant", "metric")
TRAILING = (
    "against",
    "baseline",
    "value",
    "units",
    "rounds",
    "paired",
    "overhead",
    "low",
    "high",
    "verdict",
    "beyond_margin",
    "confirmed",
    "confirmable",
    "rounds_needed",
    "replicates",
    "baseline_spread",
    "value_spread",
    "dropped",
    "margin",
    "better",
    "headline",
    "control",
    "emulated",
    "oversubscribed",
    "note",
)
COLUMNS = LEADING + TRAILING

BETWEEN_STORES = "store"
# They tie a row to its trials, and are dropped before the table is returned.
CELL_COLUMNS = ("baseline_cell", "value_cell")
