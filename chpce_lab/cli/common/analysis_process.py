"""A second process that loads pandas and xarray while the first starts Dask and the nodes.

Each takes most of a second, and a command that measures needs both.
"""

import gc
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")


def load_xarray() -> None:
    """Import xarray without Dask's and Pint's arrays, which no command has.

    xarray imports both, and SciPy with them, the first time that it checks an array's type. That
    takes longer than a comparison. It does not try again where the import fails.
    """
    import numpy as np
    import xarray as xr

    hidden = {"dask.array", "pint"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        xr.Dataset(coords={"rep": np.arange(1)})
    finally:
        for name in hidden:
            del sys.modules[name]


class AnalysisProcess:
    """Imports some modules, and then sleeps until it is given one function to call.

    Enter it before any thread is started or any lock is taken, since it is forked.
    """

    def __init__(self, *modules: str) -> None:
        self._modules = modules

    def __enter__(self) -> Self:
        import multiprocessing

        self._pipe, other_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(other_end,)
        )
        with other_end:
            self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        self._process.terminate()
        self._process.join()

    def wait_until_idle(self) -> None:
        """Return once the imports are over, so that they disturb no trial."""
        self._pipe.poll(None)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return a function's result. If it fails there, it is called here, to raise its error."""
        with suppress(EOFError, OSError):
            self._pipe.recv()
            self._pipe.send((function, arguments))
            result: T = self._pipe.recv()
            return result
        return function(*arguments)

    def _serve(self, pipe: "Connection") -> None:
        with suppress(BaseException):
            # Ctrl-C is for the first process, which then ends this one.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self._pipe.close()
            gc.disable()
            load_xarray()
            for module in self._modules:
                import_module(module)
            gc.freeze()
            gc.enable()
            pipe.send("idle")
            function, arguments = pipe.recv()
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # It may be writing a file.
            result = function(*arguments)
            sys.stdout.flush()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            pipe.send(result)
