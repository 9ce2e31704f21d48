import pytest

from chpce_lab import plots
from support.campaigns import cells_of, values
from support.stores import fill_store, metric


@pytest.fixture
def saved(monkeypatch):
    """The figures that copied code saves, by name. One test of the tabs lets it write them."""
    figures = {}
    monkeypatch.setattr(plots, "save", lambda figure, _, name: figures.update({name: figure}))
    return figures


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Two archs, message sizes, a sweep, a cell that always failed and a lone environment."""
    solver = {"name": "solver", "metrics": {"elapsed": metric(), "setup": metric(headline=False)}}
    cells = [
        *cells_of("command", threads=(1, 2), **solver),
        *cells_of("command", ("baremetal", "chpce"), (4,), "ppc64le", **solver),
        *cells_of("micro-p2p", ("baremetal", "docker-overlay"), (2,)),
        *cells_of("micro-gups", ("baremetal",)),
    ]
    for block in (32, 64):
        cells += cells_of("micro-dgemm", parameters={"block": block}, swept=["block"])

    def with_a_hole(cell, rep):
        failing = (cell.benchmark, cell.env, cell.threads) == ("solver", "vm", 2)
        return None if failing else values(cell, rep)

    return fill_store(tmp_path_factory.mktemp("explorer") / "store", cells, with_a_hole, 12)
