"""What happens to files between the tool and the reader."""

import bz2
import gzip
import lzma
import os
import random
import re
import time

import pytest

import chpce_lab as lab
from chpce_lab.readers import files
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.files import Unreadable
from support import ROOT
from support.outputs import OUTPUTS, READ_ONLY_OUTPUTS, output, write

OWN = sorted([*OUTPUTS.iterdir(), *READ_ONLY_OUTPUTS.iterdir()])
CORPUS = ROOT.parent / "shared" / "corpus"
PUBLIC = [
    path
    for path in sorted(CORPUS.glob("*/*"))
    if path.is_file() and path.parent.name not in ("perf", "papi", "tau")
]


def each_line(template):
    return lambda text: "".join(template % line + "\n" for line in text.splitlines()).encode()


def with_noise(text):
    noise = "srun: job 4711 queued and waiting for resources\n[node:123] WARNING: no fabric\n"
    ending = "\nslurmstepd: error: task/cgroup: unable to remove\nreal 0m1.2s\n4711\n"
    return (noise + text + ending).encode()


CHANGES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "latin-1": lambda text: b"Gr\xfc\xdfe\n" + text.encode(),
    "colour": each_line("\x1b[0;32m%s\x1b[0m"),
    "open-mpi": each_line("[1,0]<stdout>:%s"),
    "open-mpi-5": each_line("[prterun-node-77@1,0]<stdout>: %s"),
    "hydra": each_line("[0] %s"),
    "srun": each_line("  0: %s"),
    "scheduler": with_noise,
    "no-last-break": lambda text: text.rstrip("\n").encode(),
}


def summary(runs):
    return [(r.benchmark, r.values, r.problem, r.threads, r.parameters) for r in runs]


def runs_or_none(text):
    try:
        return find_runs(text)
    except Unreadable:
        return []


@pytest.mark.parametrize("change", CHANGES)
def test_how_a_file_was_saved_changes_nothing(change, tmp_path):
    for path in OWN:
        saved = write(tmp_path / "saved", CHANGES[change](path.read_text()))
        again = find_runs(files.decode(files.load(saved)))
        assert summary(again) == summary(find_runs(path.read_text())), path.name


@pytest.mark.parametrize("path", OWN + PUBLIC, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_no_truncation_gives_a_wrong_valid_value(path):
    text = path.read_text(errors="replace")
    whole = find_runs(text)
    if any(run.copies for run in whole):
        text = text[: text.index("STREAM version", 100)]  # A mean of fewer copies is another.
        whole = find_runs(text)
    if path.name == "ior.csv":  # Cut after a repetition, it is the whole output of a shorter test.
        whole += find_runs(text[: text.rindex("write,")])
    truth = {(r.benchmark, v.metric, v.value, str(v.keys)) for r in whole for v in r.values}
    seeded = random.Random(path.name)
    digits = [match.end() for match in re.finditer(r"\d", text)]
    tries = min(40, 150_000 // (len(text) + 50 * len(truth)) + 1)
    last = digits[-400:]
    for cut in {*seeded.choices(digits, k=tries), *seeded.choices(last, k=tries)}:
        for run in runs_or_none(text[:cut]):
            found = {(run.benchmark, v.metric, v.value, str(v.keys)) for v in run.values}
            assert run.problem or found <= truth, cut


@pytest.mark.parametrize("path", OWN + PUBLIC, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_garbled_output_never_crashes_a_reader(path):
    lines, seeded = path.read_text(errors="replace").splitlines(), random.Random(path.name)
    junk = ["", "nan", "-1", "1e999", "9" * 5000, "\0", "\u0663", "0", "1.2.3"]
    for _ in range(min(10, 1500 // len(lines) + 1)):
        kept = [line for line in lines for _ in range(seeded.choice([0, 1, 1, 1, 1, 1, 1, 2]))]
        text = re.sub(
            r"[\d.]+",
            lambda number: seeded.choice(junk) if seeded.random() < 0.03 else number[0],
            "\n".join(kept),
        )
        for run in runs_or_none(text):
            assert all(0 < one.value < float("inf") for one in run.values)


@pytest.mark.slow
@pytest.mark.parametrize("filler", [" ", "\n", "1", "1 ", "(", "# ", "a", "[1,"])
def test_long_stretches_do_not_stall_a_reader(filler):
    """A pattern that backtracks takes minutes here, and a linear one a fraction of a second."""
    for path in OWN:
        text = path.read_text()
        start = time.process_time()
        for at in (len(text) // 2, text.rindex("\n", 0, len(text) - 30) + 1):
            runs_or_none(text[:at] + filler * 100_000 + text[at:])
        assert time.process_time() - start < 10, path.name


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (random.Random(0).randbytes(4000), "binary"),
        (b"Dear diary,\n", "no output of a known tool"),
        (b"\x1f\x8b\x07damaged beyond hope", "compression"),
        (b"x" * 5000, "larger than the limit"),
        (gzip.compress(b"x" * 5000), "larger than the limit"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(content, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 4096)
    with pytest.raises(lab.LabError, match=f"bad.out: .*{cause}"):
        lab.read(write(tmp_path / "bad.out", content))


def test_what_is_no_file_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("pipe", "no regular file"), ("absent", "No such file"), (".", "folder")):
        with pytest.raises(lab.LabError, match=cause):
            lab.read(tmp_path / name)


def test_a_cut_archive_keeps_its_whole_runs(tmp_path):
    packed = gzip.compress((3 * output("stream.out")).encode(), compresslevel=0)
    table = lab.read(write(tmp_path / "cut.gz", packed[:-400]))
    assert table.drop_duplicates("run")["valid"].tolist() == [True, True, False]
