import pytest

import chpce_lab as lab
from support.hosts import ssh_hosts


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a study into this test's store, with relative paths meant from its folder."""
    monkeypatch.chdir(tmp_path)
    return lambda study, **options: lab.run(study, "results", **{"progress": False, **options})


@pytest.fixture
def hosts():
    with ssh_hosts(2) as started:
        yield started
