import pytest

import chpce_lab as lab
from chpce_lab.benchmarks.command import Command
from chpce_lab.model import Reading
from support.outputs import output, write

FOM = r"fom: {regex: '^FOM: (\S+)$', better: higher, unit: 1/s}"


def values(store, metric="fom", benchmark="command"):
    return lab.open_store(store).dataset(benchmark)[metric].to_numpy().ravel().tolist()


@pytest.mark.parametrize("prefix", ["", "0: ", "[1,0]<stdout>:"])
def test_a_rule_is_a_regex_or_a_studys_entry(prefix, tmp_path, store, chpce):
    write(tmp_path / "logs/a.out", f"{prefix}took\t2.50 s\r\n{prefix}FOM: 1.5D+03\r\n")
    write(tmp_path / "logs/crashed.out", "took 1.0 s\n")
    write(tmp_path / "logs/notes", "hello")
    said = chpce(
        *("import", tmp_path / "logs", "--store", store, "--benchmark", "amg", "--metric", FOM),
        *("--metric", r"took\s(?P<solve>\S+)", "--better", "lower"),
    )
    assert "crashed.out: nothing in the output matches the regex of fom" in said
    assert "notes: nothing in it matches" in said
    dataset = lab.open_store(store).dataset("amg").dropna("rep")
    assert {n: (v.item(), v.better, v.units) for n, v in dataset.items()} == {
        "fom": (1500, "higher", "1/s"),
        "solve": (2.5, "lower", ""),
    }


def test_several_runs_in_a_file_are_never_silently_one(tmp_path, store, chpce):
    log = write(tmp_path / "log", "job 7\nAMG\nFOM: 1\nAMG\nFOM: 2\n")
    words = ("import", log, "--store", store, "--metric", FOM)
    assert "matches several times" in chpce(*words)
    assert values(store) == [2]
    chpce(*words, "--run-start", "^AMG")
    assert values(store) == [1, 2]


def test_a_changed_rule_corrects_its_runs_and_leaves_the_readers_alone(tmp_path, store, chpce):
    words = ("import", write(tmp_path / "log", output("stream.out") + "FOM: 4\n"), "--store", store)
    chpce(*words)
    chpce(*words, "--metric", FOM.replace("higher", "lower"))
    chpce(*words, "--metric", FOM, "--replace")
    results = lab.open_store(store)
    assert results.trials()["status"].tolist() == ["ok", "ok"]
    assert results.dataset("command")["fom"].better == "higher"
    assert results.dataset("stream").sizes["rep"] == 1


def test_a_metric_in_a_file_beside_the_log(tmp_path, store, chpce):
    for run in (1, 2):
        write(tmp_path / f"runs/{run}/job.out", f"FOM: {run}\n")
        write(tmp_path / f"runs/{run}/out/timers", f"total {10 * run}\n")
    total = r"total: {regex: 'total (\S+)', better: lower, file: out/timers}"
    chpce("import", tmp_path / "runs", "--store", store, "--metric", total, "--benchmark", "alone")
    assert values(store, "total", "alone") == [10, 20]
    words = ("--store", tmp_path / "both", "--pattern", "{rep}/job.out")
    chpce("import", tmp_path / "runs", *words, "--metric", total, "--metric", FOM)
    write(tmp_path / "runs/2/out/timers", "total 30\n")
    chpce("import", tmp_path / "runs", *words, "--metric", total, "--metric", FOM, "--replace")
    assert values(tmp_path / "both", "total") == [10, 30]


def test_a_job_that_was_killed_counts_only_when_asked(tmp_path, store, chpce):
    log = write(tmp_path / "log", "FOM: 3\nslurmstepd: error: *** JOB 7 CANCELLED AT 12:00 ***\n")
    words = ("import", log, "--store", store, "--metric", FOM)
    assert "Invalid: 1" in chpce(*words)
    chpce(*words, "--keep-cancelled")
    assert values(store) == [3]


def test_reread_applies_the_stored_rules(tmp_path, store, chpce, monkeypatch):
    log = write(tmp_path / "log", "FOM: 3\n")
    with monkeypatch.context() as patch:
        patch.setattr(Command, "read", lambda *_: Reading(problem="a fault"))
        chpce("import", log, "--store", store, "--metric", FOM)
    log.unlink()
    assert "Corrected 1 of 1" in chpce("reread", "--store", store)
    assert values(store) == [3]
    assert "Corrected 0 of 1" in chpce("reread", "--store", store)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--metric", r"FOM: (\S+)"], "--better higher, or --better lower"),
        (["--metric", "FOM", "--better", "lower"], "has 0 groups"),
        (["--metric", "fom: {regex: '(.)'}"], "--metric fom.better: This key is missing"),
        (["--metric", r'fom: {regex: "(\S+)", better: lower}'], "single quotes"),
        (["--metric", FOM, "--metric", FOM], "Two metrics are named 'fom'"),
        (["--metric", FOM.replace("fom", "env")], "'env' cannot name a metric"),
        (["--metric", FOM, "--run-start", "("], "--run-start: This is no regular expression"),
        (["--better", "lower"], "applies to --metric"),
    ],
)
def test_bad_rules(words, message, tmp_path, store, chpce):
    with pytest.raises(lab.LabError, match=message):
        chpce("import", write(tmp_path / "log", "FOM: 3\n"), "--store", store, *words)


@pytest.mark.parametrize(
    "prefix",
    ["2025-01-06T10:00:00.1234567Z ", "node01: ", "bench-1  | ", "\t", "[10:00:00] n1: 0: "],
)
def test_rules_read_a_log_with_prefixes(prefix, tmp_path, store, chpce):
    lines = ["AMG", "Size: 4", "FOM: 1", "AMG", "Size: 4", "FOM: 2"]
    log = write(tmp_path / "log", "".join(f"{prefix}{line}\n" for line in lines))
    chpce("import", log, "--store", store, "--metric", FOM, "--run-start", "^AMG")
    assert values(store) == [1, 2]


def test_a_rule_may_expect_the_prefix(tmp_path, store, chpce):
    log = write(tmp_path / "log", "a: 1\na: 2\nb: 3\nb: 4\n")
    chpce("import", log, "--store", store, "--metric", r"^a: (?P<fom>\d)", "--better", "higher")
    assert values(store) == [2]
