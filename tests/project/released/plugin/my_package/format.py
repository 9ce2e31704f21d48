from chpce_lab.benchmarks.base import Metric
from chpce_lab.readers import Format, Run
from chpce_lab.readers.runs import NUMBER, cut_short, each_run, first, value

METRICS = {"elapsed": Metric("s", "lower", headline=True)}


def read_one(text):
    values = value("elapsed", first(rf"^elapsed ({NUMBER})\n", text), "s")
    problem = "" if values else cut_short("elapsed time")
    yield Run(benchmark="mysolver", values=values, metrics=METRICS, problem=problem)


FORMAT = Format(("MySolver v",), lambda text: each_run(text, "^MySolver v", read_one))
