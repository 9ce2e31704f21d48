"""Libraries and programs that really differ, and are really swapped."""

import encodings
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from diagnosis.causes.planting import job, wrapper

ALL = "undo impose remedy"


@pytest.fixture(scope="session")
def library(build, folder):
    """Build a library with one function, which returns a number or calls another library's."""

    def library(path, body="return 0;", *options):
        source = folder / f"{path.replace('/', '-')}.c"
        name = Path(path).name.split(".")[0]
        source.write_text(f"int libinner(void); int {name}(void) {{ {body} }}")
        soname = f"-Wl,-soname,{Path(path).name}"
        return build(path, "-shared", "-fPIC", soname, *options, source=source)

    return library


def mounted(new, old):
    """Return an environment that has another file at a path, as an image does."""
    return wrapper(f"exec unshare -rm sh -c 'mount --bind {new} {old} && exec \"$@\"' sh")


def test_only_the_preloaded_library_that_differs_is_named(plant, library):
    allocator, key = library("libslowmalloc.so.1"), "preload:preloaded allocator libslowmalloc.so.1"
    usual = wrapper("exec env LD_PRELOAD=libresolv.so.2")
    both = wrapper(f"exec env LD_PRELOAD=libresolv.so.2:{allocator}")
    for pair in (plant(both, fast=usual), plant(usual, fast=both)):
        assert pair.keys == [key]
        assert pair.closing(key) == ALL


def test_a_blas_is_swapped_with_the_library_that_it_needs(plant, build, library):
    inner = library("openblas/libinner.so.0")
    tuned = library("openblas/libblas.so.3", "return libinner();", inner)
    reference = library("blas/libblas.so.3")
    options = "-Wl,--no-as-needed", tuned, f"-Wl,-rpath-link,{inner.parent}"
    slow, fast = (wrapper(f"exec env LD_LIBRARY_PATH={f.parent}") for f in (reference, tuned))
    pair = plant(slow, job(build("uses-blas", *options)), fast)
    (found,) = pair.found
    assert (found.what, found.fast) == ("BLAS libblas.so.3", f"OpenBLAS ({tuned})")
    assert [entry.split("=")[0] for entry in found.undo.actions] == [
        "library libblas.so.3",
        "dependency libinner.so.0",
    ]
    assert found.slow == f"the reference BLAS ({reference})"
    assert pair.closing(found.key) == ALL


def test_a_library_at_the_same_path_is_told_by_its_content(plant, build, library):
    usual, other = library("a/libsolve.so.1"), library("b/libsolve.so.1", "return 1;")
    program = build("uses-solve", "-Wl,--no-as-needed", usual, f"-Wl,-rpath,{usual.parent}")
    pair = plant(mounted(other, usual), job(program))
    assert pair.keys == ["library:library libsolve.so.1"]
    assert pair.closing(pair.keys[0]) == ALL


def test_another_build_of_the_program(plant, build, workload):
    pair = plant(mounted(build("tuned", "-fopenmp", "-O1"), workload))
    assert pair.keys == ["program:binary workload"]
    assert pair.closing(pair.keys[0]) == ALL


def test_a_program_of_another_name_never_gets_these_arguments(plant):
    pair = plant(wrapper("export NEXT=echo; exec"), job("sh", "-c", "exec /bin/${NEXT:-true}"))
    assert not pair["program:binary echo"].testable


def test_another_libc(plant, folder, workload):
    listing = subprocess.run(["ldd", workload], capture_output=True, text=True).stdout.split()
    other = folder / "libc/libc.so.6"
    other.parent.mkdir(exist_ok=True)
    shutil.copy(listing[listing.index("libc.so.6") + 2], other)
    with other.open("ab") as file:
        file.write(b"another build")
    pair = plant(wrapper(f"exec env LD_LIBRARY_PATH={other.parent}"))
    assert pair.closing("libc:C library (libc)") == ALL.removesuffix(" remedy")


@pytest.mark.parametrize("node", ["own_node"], indirect=True)
def test_python_without_bytecode(plant, folder):
    python, library = Path(sys.executable).resolve(), Path(encodings.__file__).parent
    stripped = folder / "encodings"
    shutil.copytree(library, stripped, ignore=shutil.ignore_patterns("__pycache__"))
    pair = plant(mounted(stripped, library), job(python, "-SBc", ""))
    assert pair.keys == ["bytecode:Python bytecode"]
    assert pair.closing(pair.keys[0]) == "impose"
