import json

import pytest

import chpce_lab as lab
from support import reference_file
from support.outputs import stream_text, write


def test_the_public_osu_study_takes_one_command(store, chpce):
    pattern = "study-graviton-{env}/*-{rep}.out"
    folder = reference_file("corpus/osu")
    said = chpce(
        "import", folder, "--store", store, "--pattern", pattern, "--baseline", "bare-metal"
    )
    assert "Added 120 runs" in said
    assert "equivalent" in said
    table = lab.compare(store)
    assert set(table["benchmark"]) == {"osu-latency", "osu-bw", "osu-allreduce"}
    assert set(zip(table["env"], table["rounds"], table["paired"], strict=True)) == {
        ("container", 20, False)
    }


def test_the_public_iozone_study_takes_one_command(store, chpce):
    folder = reference_file("corpus/iozone/study-arango")
    chpce("import", folder, "--store", store, "--pattern", "{env}_{mount:bind|no_bind}*.out")
    table = lab.compare(store, "native")
    assert set(table["rounds"]) == {10}
    row = table.query("env == 'docker' and mount == 'no_bind' and metric == 'read'").iloc[0]
    # The paper that these runs come from reports a loss of 65%.
    assert (row["verdict"], row["overhead"]) == ("slower", pytest.approx(0.65, abs=0.02))


def test_from_logs_through_every_command(tmp_path, store, chpce):
    write(tmp_path / "logs" / "a.out", stream_text() + stream_text()[:1000])
    write(tmp_path / "logs" / "\x1b[2Jnotes", "hello")
    words = ("import", tmp_path / "logs", "--store", store, "--env", "vm", "--label", "nodes=4")
    said = chpce(*words, "--dry-run")
    assert all(
        part in said for part in ("Would add 1", "a.out, run 2", r"\x1b[2Jnotes: it holds no")
    )
    assert not store.exists()
    (cell,) = json.loads(chpce(*words, "--json"))["cells"]
    assert (cell["env"], cell["threads"], cell["added"], cell["invalid"]) == ("vm", 2, 1, 1)
    assert "Added 2 trials" in chpce("merge", store, "--store", tmp_path / "all")
    assert "Corrected 0 of 2" in chpce("reread", "--store", tmp_path / "all")
    chpce("export", "--store", tmp_path / "all", "--out", tmp_path / "all.csv")
    assert "stream,vm,unknown,2,0,4,0,triad,17.6742" in (tmp_path / "all.csv").read_text()


def test_a_tilde_that_the_shell_left_means_home(tmp_path, monkeypatch, chpce):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    chpce("import", write(tmp_path / "a.out", stream_text()), "--store=~/results")
    assert lab.open_store(tmp_path / "home/results").benchmarks() == ["stream"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--env", "a", "--pattern", "{env}.out"], "Both a flag and the pattern"),
        (["--pattern", "{env}.log"], "Nothing was imported"),
        (["--label", "nodes"], "like nodes=4"),
        (["--env", ""], "cannot be the env"),
        (["--baseline", "unknwon"], "Did you mean 'unknown'"),
    ],
)
def test_bad_input(words, message, tmp_path, store, chpce):
    with pytest.raises(lab.LabError, match=message):
        chpce("import", write(tmp_path / "a.out", stream_text()), "--store", store, *words)
