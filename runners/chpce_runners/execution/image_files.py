"""Looking for programs in a container's image, as a trial in that container would find them."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from chpce_runners.build.sysroot import read_elf
from chpce_runners.environments import EnvSpec
from chpce_runners.environments.container.base import Container
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import run_once
from chpce_runners.execution.scratch import plan_site
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.programs import Prepared
from chpce_runners.system.cache import cached, digest, file_stamp
from chpce_runners.system.libraries import parse_libraries
from chpce_runners.system.rootfs import IMAGE_PATH, resolve_in

# $1 has further folders, which come before PATH. Not `command -v`, which also finds builtins.
_FIND = """\
set -f; folders=$1${1:+:}$PATH; shift; IFS=:
for folder in $folders; do
    for name; do
        case $name in /*) file=$name;; *) file=$folder/$name;; esac
        [ -f "$file" ] && [ -x "$file" ] && printf '%s\\0' "$file"
    done
done; :"""
_MISSING_LIBRARY = re.compile(rb"loading shared librar(?:ies:|y) ([^\s:]+)")
_SECONDS = 600


class ImageFiles:
    """The files that a container sees: those of its image, and those that are mounted in it.

    An unpacked image is read from outside. A SIF file is inspected by running `sh` and `cat` in it.
    """

    def __init__(self, spec: EnvSpec, inputs: Prepared) -> None:
        self._spec, self._inputs = spec, inputs
        container = spec.at(plan_site(Job((), inputs)))
        assert isinstance(container, Container)
        self._container: Container[Any] = container

    def find(self, names: Sequence[str], folders: Sequence[str] = ()) -> list[str]:
        """Return the path of each of these programs in `folders` and then on the image's PATH."""
        if not (image := self._container.image):
            argv = "/bin/sh", "-c", _FIND, "find", ":".join(folders), *names
            listing = self._checked(self.run(argv)).outputs["stdout"]
            return list(dict.fromkeys(filter(None, os.fsdecode(listing).split("\0"))))
        variables = {"PATH": IMAGE_PATH, **image.variables, **self._container.settings.env}
        paths = (
            str(Path("/", folder, name))
            for folder in [*folders, *variables["PATH"].split(":")]
            for name in names
        )
        files = {path: self.file(path) for path in dict.fromkeys(paths)}
        return [path for path, file in files.items() if os.access(file, os.X_OK) and file.is_file()]

    @property
    def name(self) -> str:
        """The image, as the study names it."""
        return str(self._container.settings.image)

    def hidden(self, name: str) -> str | None:
        """Return the path of the image's program, if the folder to run in is mounted over it."""
        if not self._inputs.run_in:
            return None
        unmounted = ImageFiles(self._spec, replace(self._inputs, run_in=""))
        path = next(iter(unmounted.find([name])), None)
        return path if path and self.mounted(path) and not unmounted.mounted(path) else None

    def has(self, path: str) -> bool:
        """Tell whether the container sees a file at this path."""
        if self._container.image:
            return self.file(path).is_file()
        return self.run(("/bin/sh", "-c", '[ -f "$0" ]', path)).status == "ok"

    def is_bound(self, path: str) -> bool:
        """Tell whether the study mounts this file of the node under its own path."""
        mounts = self._container.user_mounts
        return any(m.source == m.target and Path(path).is_relative_to(m.target) for m in mounts)

    def mounted(self, path: str) -> Path | None:
        """Return the node's file that is mounted at a path; None for one of the image."""
        mounts = self._container.visible_mounts()
        for mount in sorted(mounts, key=lambda mount: -len(mount.target.parts)):
            if Path(path).is_relative_to(mount.target):
                return mount.source / Path(path).relative_to(mount.target)
        return None

    def file(self, path: str) -> Path:
        """Return where the node can read a file. From a SIF image, it is copied to the cache."""
        if mounted := self.mounted(path):
            return mounted
        if image := self._container.image:
            real = resolve_in(image.root, Path(path))
            return self.mounted(f"/{real.relative_to(image.root)}") or real

        def copy(folder: Path) -> None:
            argv = "/bin/sh", "-c", 'cat "$0" > "$1"', path, str(folder / Path(path).name)
            self._checked(self.run(argv, replace(self._inputs, run_in=str(folder))))

        sif = Path(self.name).expanduser().absolute()
        return cached("image-file", digest(str(sif), file_stamp(sif), path), copy) / Path(path).name

    def libraries(self, program: Prepared) -> dict[str, str]:
        """Return the shared libraries that a program loads in the container, with their paths."""
        if not (elf := read_elf(program.file)) or not elf.loader:
            return {}
        # Not ldd, which small images lack.
        outputs = self.run((elf.loader, "--list", program.executable), program).outputs
        if missing := _MISSING_LIBRARY.search(outputs.get("stderr", b"")):
            return {os.fsdecode(missing[1]): ""}
        return parse_libraries(os.fsdecode(outputs.get("stdout", b"")))

    def version_text(self, path: str) -> str:
        """Return what a program prints for `--version`."""
        return self.run((path, "--version")).outputs.get("stdout", b"").decode(errors="replace")

    def run(self, argv: tuple[str, ...], program: Prepared | None = None) -> Outcome:
        """Run a command in the container, with the mounts and variables of the program's trials."""
        program = replace(program or self._inputs, failure_hint="")
        return run_once(self._spec, Job((Step(argv),), program, bind=False, timeout=_SECONDS))

    def _checked(self, outcome: Outcome) -> Outcome:
        if outcome.status != "ok":
            raise Unavailable(
                f"cannot look for programs in {self.name}: {outcome.reason}",
                "Add sh and cat to the image, or set `programs: node`.",
            )
        return outcome
