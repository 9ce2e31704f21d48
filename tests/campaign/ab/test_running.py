"""`chpce ab` and `lab.ab`, as a user calls them."""

import asyncio
import json
import os
import pty
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

import chpce_lab as lab
from support.commands import CHPCE, chpce
from support.images import make_root

NUMBER = r"(\d+)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in an empty folder, and check that no temporary store is left."""
    for name in ("work", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    yield tmp_path / "work"
    assert list((tmp_path / "tmp").glob("chpce-ab-*")) == []


def compared(*commands, **options):
    return lab.ab(*commands, **{"metric": NUMBER, "progress": False, **options})


def test_a_large_difference_ends_soon_in_a_sentence_and_leaves_nothing(folder):
    done = chpce("ab", "echo 100.0000", "echo 110.0000", "--metric", r"([\d.]+)")
    sentence, commands, *_ = done.stdout.split("\n\n")
    assert " ".join(sentence.split()) == (
        "b's metric is 1.10 times a's (lower is better); 95% interval 1.10 to 1.10: slower"
    )
    assert commands.splitlines() == ["a: echo 100.0000", "b: echo 110.0000"]
    assert " 6 " in next(line for line in done.stdout.splitlines() if "+10.0%" in line)
    assert done.stderr == ""
    assert list(folder.iterdir()) == []


def test_times_are_compared_and_json_stands_alone_with_the_gate():
    arguments = "true", "sleep 0.3", "--repeats", 6, "--json", "--fail-on", "slower"
    done = chpce("ab", *arguments, status=1)
    report = json.loads(done.stdout)
    (row,) = report["rows"]
    assert (row["env"], row["against"], row["rounds"], row["verdict"]) == ("b", "a", 6, "slower")
    assert row["value"] >= 0.3
    assert report["sentences"][0].startswith("b takes ")
    assert not report["gate"]["passed"]
    assert "Gate failed" in done.stderr


def test_markdown_opens_with_the_sentences_and_keeps_commands_as_text():
    commands = "echo 100 | cat", "echo 200", "echo 100"
    options = "--metric", r"(?P<rate>\d+)", "--better", "higher", "--markdown"
    blocks = chpce("ab", *commands, *options).stdout.split("\n\n")
    assert blocks[:2] == [
        "b is 2.00 times as fast as a in rate; 95% interval 1.98 to 2.02: faster",
        "c's rate is 1.00 times a's (higher is better); 95% interval 0.99 to 1.01: equivalent",
    ]
    assert blocks[2].startswith("    a: echo 100 | cat  (by sh -c)\n")
    assert blocks[3].startswith("| benchmark |")


def test_commands_run_in_the_current_folder_and_the_saved_study_from_any(folder, tmp_path):
    (folder / "input").write_text("50\n")
    (folder / "my solver").write_text('#!/bin/sh\necho ran >> log; exec awk "$@"')
    (folder / "my solver").chmod(0o755)
    commands = "'./my solver' '{print}' input", ["./my solver", "{print 2 * $1}", "input"]
    table = compared(*commands, repeats=2, save_study=tmp_path / "ab.yml")
    assert table[["baseline", "value"]].to_numpy().tolist() == [[50, 100]]
    assert (folder / "log").read_text().count("ran") == 6

    chpce("run", "ab.yml", cwd=tmp_path)
    assert lab.compare(tmp_path / "results")[["value", "rounds"]].to_numpy().tolist() == [[100, 2]]


def test_each_call_into_a_store_is_measured_and_judged_alone(folder):
    for number in (200, 300):
        (folder / "number").write_text(str(number))
        table = compared("echo 100", "cat number", repeats=2, store="kept")
        assert table[["value", "rounds"]].to_numpy().tolist() == [[number, 2]]
    done = chpce("ab", "true", "true", "--repeats", 1, "--store", "kept")
    assert "chpce compare --store kept --select benchmark=ab-3" in done.stderr
    assert "no interval from 1 round: undecided" in done.stdout.splitlines()[0]
    assert sorted(lab.compare("kept")["benchmark"]) == ["ab", "ab-2", "ab-3"]
    assert (folder / "kept/datasets/ab-3.nc").exists()


def test_a_failure_in_a_later_round_stops_at_once_with_its_standard_error(folder):
    failing = "echo >> runs; [ $(wc -l < runs) -lt 3 ] || { echo one >&2; echo two >&2; exit 7; }"
    done = chpce("ab", "true", failing, "--json", status=1)
    assert done.stdout == ""
    assert "b failed in round 2" in done.stderr
    assert "exit status 7" in done.stderr
    assert "Standard error:\n  one\n  two" in done.stderr
    assert (folder / "runs").read_text() == "\n" * 3


@pytest.mark.parametrize(
    ("commands", "options", "message"),
    [
        (["false", "true"], {}, "a failed in the warm-up"),
        (["true", "no-such-program"], {}, "no-such-program"),
        (["./no-such-program", "true"], {}, "no-such-program"),
        (["echo 1", "echo none"], {"metric": NUMBER}, r"(?s)b failed.*Standard output:\n  none"),
        (["true"], {"env": ["baremetal", "chpce:no-such-image"]}, "no-such-image"),
        (["true", "true"], {"margin": "lots"}, "^margin: 'lots' is not a share"),
        (["true", "true"], {"metric": "no group"}, "^metric: The expression has 0 groups"),
        (["sleep 0.2", "true"], {"budget": 0.1}, "ran out after 0 timed rounds.*--repeats 6"),
    ],
)
def test_what_cannot_be_measured_gets_no_verdict(commands, options, message):
    with pytest.raises(lab.LabError, match=message):
        lab.ab(*commands, progress=False, **options)


def test_too_few_rounds_in_the_budget_are_said_with_the_remedy():
    table = lab.ab("sleep 0.3", "true", budget=1, warmup=0, progress=False)
    assert "no interval" in table.attrs["sentences"][0]
    assert "a verdict needs 6" in table.attrs["warnings"][0]
    assert table.attrs["missing"] == table.attrs["warnings"][:1]
    assert "chpce status" not in str(table.attrs)


def test_it_works_inside_an_event_loop_as_in_a_notebook_and_at_each_thread_count():
    async def cell():
        return compared("echo 10", "echo {threads}0", repeats=1, threads=[1, 2])

    table = asyncio.run(cell())
    assert table["value"].tolist() == [10, 20]
    assert " at threads=2; " in table.attrs["sentences"][1]


def test_a_terminal_sees_progress_and_ctrl_c_leaves_no_process(folder):
    ours, theirs = pty.openpty()
    arguments = [CHPCE, "ab", "true", "test -e warm && exec sleep 600; touch warm"]
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen(arguments, start_new_session=True, **options) as process:
        os.close(theirs)
        shown = b""
        while b"round 1; goes on until decided" not in shown:
            shown += os.read(ours, 4096)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert (process.wait(), process.stdout.read()) == (130, b"")
    os.close(ours)
    assert b"Stopped before a verdict" in shown
    assert b"Traceback" not in shown
    assert psutil.wait_procs(children, timeout=10)[1] == []


def test_a_program_that_is_missing_inside_a_pipe_gets_no_verdict():
    with pytest.raises(lab.LabError, match=r"(?s)b failed in the warm-up.*nosuch: .*not found"):
        lab.ab("true", "nosuch | cat", repeats=6, progress=False)


def test_an_image_that_lacks_the_program_gets_a_remedy_without_study_keys(tmp_path):
    envs = ["baremetal", f"chpce:{make_root(tmp_path / 'image')}"]
    with pytest.raises(lab.LabError) as refusal:
        lab.ab("awk 1", env=envs, progress=False)
    assert str(refusal.value) == (
        "Cannot run chpce: awk is not found on the image's PATH. "
        "Give its path in the image, or install it there."
    )
