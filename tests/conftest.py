import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Under nohup or as a background job these are ignored, which the tests' children would inherit.
# They do not inherit a handler.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def private_node(tmp_path_factory):
    """Keep the tests off the user's cache and node lock, and build C with warnings as errors."""
    base = tmp_path_factory.getbasetemp()
    shared_by_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHPCE_CACHE", str(shared_by_workers / "cache"))
        patch.setenv("CHPCE_STAGE", str(shared_by_workers / "staged"))
        patch.delenv("CHPCE_IMAGES", raising=False)
        patch.setenv("CHPCE_NODE_LOCK", str(base / "node.lock"))
        patch.setenv("CHPCE_CFLAGS", "-Werror")
        # An activated conda environment's compiler cannot link with the system's Open MPI.
        own = str(Path(sys.executable).parent)
        if Path(sys.prefix, "conda-meta").is_dir():
            patch.setenv("PATH", os.pathsep.join(p for p in os.get_exec_path() if p != own))
        yield
