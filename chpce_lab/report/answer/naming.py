"""Naming the environments and results of a verdict table in words."""

from collections.abc import Mapping, Sequence

import pandas as pd

from chpce_lab.analysis.names import display_unit, metric_name
from chpce_lab.analysis.table import wording
from chpce_lab.analysis.table.wording import Row
from chpce_lab.analysis.traits import first_match, traits
from chpce_lab.plots.labels import position_text


class Names:
    """Words for the rows of one verdict table. `environments` is from `describe_environments`."""

    def __init__(
        self, table: pd.DataFrame, tools: Mapping[str, str], environments: pd.DataFrame | None
    ) -> None:
        self.tools = tools
        self._envs = {} if environments is None else environments.to_dict("index")
        dims = [name for name in wording.dimensions(table) if name != "env"]
        swept = table.attrs.get("swept", {})
        # Within one benchmark, only the dimensions that vary need to be named.
        self._telling = {
            benchmark: [d for d in dims if own[d].nunique() > 1 or d == swept.get(benchmark)]
            for benchmark, own in table.groupby("benchmark")
        }

    def runtime(self, env: str) -> str:
        """Return an environment's runtime, or its name if it recorded none."""
        return str(self._envs.get(env, {}).get("runtime", wording.label(env)))

    def description(self, env: str) -> str:
        """Return an environment's runtime and settings, like `cHPCe, bridge network`."""
        return str(self._envs.get(env, {}).get("description", wording.label(env)))

    def place(self, env: str) -> int:
        """Return an environment's place in the order of `describe_environments`."""
        return next((at for at, name in enumerate(self._envs) if name == env), len(self._envs))

    def metric(self, row: Row) -> str:
        """Return a row's metric and benchmark, like `Latency (micro-p2p)`."""
        benchmark = row["benchmark"]
        name = metric_name(self.tools.get(benchmark, benchmark), row["metric"])
        return wording.label(f"{name} ({', '.join(filter(None, [benchmark, row['variant']]))})")

    def position(self, row: Row, without: Sequence[str] = ()) -> str:
        """Return where a row was measured, like `2 threads, size 8 B`."""
        dims = (name for name in self._telling.get(row["benchmark"], ()) if name not in without)
        return position_text({name: row[name] for name in dims}, self.tools.get(row["benchmark"]))

    def result(self, row: Row) -> str:
        """Return a row's result as it reads within a sentence, whose subject names the arch."""
        name, position = wording.uncapitalized(self.metric(row)), self.position(row, ["arch"])
        return f"{name} at {position}" if position else name

    def values(self, row: Row) -> dict[str, str]:
        """Return a row's `baseline` and `value`, in the unit that figures use."""
        units = traits(self.tools.get(row["benchmark"], row["benchmark"])).display_units
        preferred = first_match(row["metric"], units, "")
        unit, factor = display_unit(row["units"], row["baseline"], preferred)
        numbers = {side: wording.number(factor * row[side]) for side in ("baseline", "value")}
        return {
            side: text and f"{text} {wording.label(unit)}".strip() for side, text in numbers.items()
        }
