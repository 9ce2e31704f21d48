import pytest
from typer.testing import CliRunner

from chpce_lab.cli.main import app
from chpce_lab.exchange.importing.paths import ImportOptions, import_paths
from chpce_lab.exchange.labels import Labels, PathPattern


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def take(store):
    """Import paths into `store`. Keywords are options or labels."""

    def run(
        *paths,
        into=store,
        pattern=None,
        decimal=None,
        replace=False,
        dry_run=False,
        columns=(),
        **labels,
    ):
        options = ImportOptions(
            labels=Labels(**labels),
            patterns=[PathPattern(pattern)] if pattern else [],
            decimal=decimal,
            columns=dict(columns),
            replace=replace,
            dry_run=dry_run,
        )
        return import_paths(paths, into, options)

    return run


@pytest.fixture
def chpce():
    """Run a command that must succeed, and return what it printed."""

    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def contents():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
