import os

import pytest

from support.foreign import ppc64el_root


@pytest.fixture(scope="session")
def power_root(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return ppc64el_root((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "ppc64el")
