"""Studies for `chpce why`, and reading its table."""

from support.commands import script_study

# In front of a command, so that nothing that MPI opens can be reached from outside.
OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def wrapped(*words, **variables):
    """Return environments of which one has a wrapper that sets variables, and runs the words."""
    prefix = ["env", *(f"{name}={value}" for name, value in variables.items()), *words]
    return {"baremetal": {}, "wrapped": {"runtime": "command", "prefix": prefix}}


def printed_study(arithmetic, **variables):
    """Return a study whose made-up time is a shell's arithmetic, so that it has no noise."""
    script = f"echo elapsed $(({arithmetic})).0000"
    return script_study(script, environments=wrapped(**variables), repeats=6, warmup=1)


def proved(table):
    rows = table[table["status"] == "proved"]
    return dict(zip(rows["cause"], rows["share"].round(3), strict=True))


def row(table, cause):
    return table.set_index("cause").loc[cause]
