"""The engine builds for the other architectures of HPC, with warnings as errors."""

import subprocess

import pytest

from chpce_runners.build.toolchain import NATIVE
from support import require

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("triplet", "arch", "elf_machine"),
    [("powerpc64le-linux-gnu", "ppc64le", 21), ("aarch64-linux-gnu", "aarch64", 183)],
)
def test_it_cross_compiles_and_starts(tmp_path, triplet, arch, elf_machine):
    compiler, emulator, binary = f"{triplet}-gcc", f"qemu-{arch}-static", tmp_path / "engine"
    require(compiler, emulator)
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-O2", "-static"]
    subprocess.run([compiler, *flags, *NATIVE.glob("engine/*.c"), "-o", binary], check=True)
    assert int.from_bytes(binary.read_bytes()[18:20], "little") == elf_machine
    # qemu-user has threads of its own, and such a process cannot make or join a user namespace.
    done = subprocess.run([emulator, binary, "--describe", "absent"], capture_output=True)
    assert done.returncode == 125
    assert b"no instance named absent" in done.stderr
