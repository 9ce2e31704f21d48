"""The columns of the verdict table.

A study's parameters become columns too, and so may not take these names. To keep existing studies
valid, a new column needs a name that no parameter can have, such as one with a space.
"""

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
    "round design",
    "why not sliced",
    "rounding limits",
    "stopping rule",
    "rounds to confirm",
    "confirmed in table",
    "confirmable in table",
    "mean overhead",
    "baseline stalls",
    "value stalls",
    "stalls matter",
    "stalls confirmed",
    "timed out",
)
# A table has one of these two, as its last column. See missing.py.
COMPLETE, MISSING = "results complete", "missing results"
COLUMNS = (*LEADING, *TRAILING, COMPLETE, MISSING)

# The value of attrs["along"] in a table that compares two stores.
BETWEEN_STORES = "store"
# These link a row to its trials while the table is built. `compare` does not return them.
CELL_COLUMNS = ("baseline_cell", "value_cell")
