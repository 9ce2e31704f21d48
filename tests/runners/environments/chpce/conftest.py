import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from chpce_runners.environments.chpce.engine import build_engine
from chpce_runners.system.cache import remove_tree
from runners.environments.chpce.accounts import ORDINARY_ID, Account, output
from support import missing, require
from support.images import PROGRAMS, make_root


@pytest.fixture(scope="session")
def public():
    """Unlike pytest's folders, this one is open to other users, and seen from a container."""
    folder = Path(tempfile.mkdtemp(prefix="chpce-engine-", dir="/var/tmp"))
    folder.chmod(0o755)
    yield folder
    remove_tree(folder)


@pytest.fixture(scope="session")
def engine(public, private_node):
    require("cc")
    return Path(shutil.copy(build_engine(), public))


@pytest.fixture(scope="session")
def root(public):
    """An image that has none of the usual mount points."""
    return make_root(public / "image", (*PROGRAMS, "mkdir", "rm"))


def _account(kind, engine):
    ids = os.geteuid(), os.getegid()
    if kind == "root" and ids[0] != 0:
        missing("the tests do not run as root")
    if kind == "ordinary" and ids[0] == 0:
        ids = ORDINARY_ID, ORDINARY_ID
    account = Account(*ids, engine, Path(tempfile.mkdtemp(dir=engine.parent)))
    account.own(account.folder)
    return account


@pytest.fixture(params=["root", "ordinary"])
def user(request, engine):
    return _account(request.param, engine)


@pytest.fixture
def ordinary(engine):
    return _account("ordinary", engine)


@pytest.fixture
def name():
    return f"test-{secrets.token_hex(6)}"


@pytest.fixture
def instance(user, name):
    """The name of a running instance."""
    output(user.run("--start", name))
    yield name
    user.run("--stop", name)


@pytest.fixture(params=["alone", "joined", "instance"])
def mode(request, user, name):
    """The options for each way in which a command comes to be in a container."""
    if request.param == "instance":
        return ("--enter", request.getfixturevalue("instance"))
    return ("--join", name) if request.param == "joined" else ()


@pytest.fixture(scope="session")
def chpce(engine):
    """The command line, with the engine built."""
    return [sys.executable, "-c", "from chpce_lab.cli.main import main; main()"]
