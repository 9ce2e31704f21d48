"""The `chpce` command in a process that has its libraries loaded, for tests that start many."""

import multiprocessing
import os
import sys
from contextlib import contextmanager
from importlib import import_module

_LIBRARIES = ["dask.array", "distributed", "h5py", "pint", "pytest", "xarray"]
_LIBRARIES += [f"chpce_lab.{part}" for part in ("campaign", "cli.main", "exchange")]


def _command_line(arguments, variables, settings):
    from chpce_lab.cli.main import main

    os.environ.clear()
    os.environ.update(variables)
    for name, value in settings.items():
        module, _, attribute = name.rpartition(".")
        setattr(import_module(module), attribute, value)
    sys.argv[1:] = arguments
    main()


@contextmanager
def killed_afterwards(*arguments, settings=None):
    """Start the command, and send it SIGKILL when the block ends. `settings` sets module values."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_LIBRARIES)
    given = (list(map(str, arguments)), dict(os.environ), settings or {})
    process = context.Process(target=_command_line, args=given)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()
