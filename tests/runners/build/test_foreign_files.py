"""Reading a foreign machine's files, without an emulator."""

import platform
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_runners.build.emulation import Emulation, Emulator
from chpce_runners.build.sysroot import Sysroot, read_elf
from chpce_runners.errors import Unavailable


def test_the_nodes_shell_is_for_the_node_and_its_loader_exists():
    elf = read_elf(Path("/bin/sh"))
    assert elf.arch == platform.machine()
    assert Path(elf.loader).is_file()


@given(st.integers(0, 800), st.binary(max_size=16), st.integers(0, 1024))
def test_a_damaged_program_raises_nothing(tmp_path_factory, position, damage, length):
    content = bytearray(Path("/bin/sh").read_bytes()[:1024])
    content[position : position + len(damage)] = damage
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:length])
    elf = read_elf(path)
    assert elf is None or (length >= 58 and content.startswith(b"\x7fELF"))


def test_the_roots_own_choice_of_blas_wins_and_links_stay_in_the_root(tmp_path):
    libraries = tmp_path / "usr/lib/triplet"
    for name in ("blas", "openblas-pthread"):
        (libraries / name).mkdir(parents=True)
        (libraries / name / "libblas.so.3").touch()
    (libraries / "libplain.so.1").touch()
    (libraries / "libnode.so").symlink_to("/bin/sh")

    def library_links():
        folder = Sysroot(tmp_path, "triplet").library_links()
        return {link.name: link.readlink() for link in folder.iterdir()}

    assert library_links() == {"libblas.so.3": libraries / "openblas-pthread/libblas.so.3"}
    (libraries / "libblas.so.3").symlink_to("/usr/lib/triplet/blas/libblas.so.3")
    assert library_links() == {"libblas.so.3": libraries / "blas/libblas.so.3"}


def test_an_unknown_architecture_is_refused():
    with pytest.raises(Unavailable, match=r"power9 cannot be emulated\. Use one of ppc64le"):
        Emulator.find(Emulation("power9", "/"))
