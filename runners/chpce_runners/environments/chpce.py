"""cHPCe: the bundled container engine, which needs no root, daemon or setuid."""

import os
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from chpce_runners.cache import cache_root
from chpce_runners.environments.base import Environment, Launch, Runtime, Settings
from chpce_runners.errors import Unavailable
from chpce_runners.processes import run_process
from chpce_runners.toolchain import NATIVE, Native, compile_native

ENGINE = Native("chpce-engine", ("engine/*.c",))


@dataclass(frozen=True, kw_only=True)
class CHPCeSettings(Settings):
    image: str = "host"
    """`host` is this node's own programs and libraries, read-only."""


class CHPCe(Environment[CHPCeSettings]):
    settings_type = CHPCeSettings

    @cached_property
    def _engine(self) -> str:
        if self.settings.image != "host":
            raise Unavailable(f"the image {self.settings.image} is not known", "Use `host`.")
        return str(compile_native(ENGINE).path)

    def inspect(self) -> Runtime:
        finished = run_process([self._engine, "--", "true"])
        if not finished.ok:
            reason, *remedy = finished.stderr.decode(errors="replace").splitlines() or [""]
            raise Unavailable(reason.removeprefix("chpce: error: "), " ".join(remedy))
        return Runtime(details={"mount": "read-only bind"})

    def command(self, launch: Launch) -> list[str]:
        argv = [self._engine]
        needed = [*self.site.readable, Path(sys.prefix), NATIVE, cache_root()]
        for name in ("PATH", "LD_LIBRARY_PATH"):
            needed += map(Path, launch.variables.get(name, "").split(os.pathsep))
        hidden = {
            str(Path(*form.parts[:3]))
            for path in needed
            for form in (path, path.resolve())
            if form.parent.is_relative_to("/tmp") and form.exists()
        }
        for folder in sorted(hidden):
            argv += ["--ro-bind", folder, folder]
        for folder in map(str, (self.site.work, self.site.temporary)):
            argv += ["--bind", folder, folder]
        return [*argv, "--cwd", str(launch.cwd), "--", *launch.argv]
