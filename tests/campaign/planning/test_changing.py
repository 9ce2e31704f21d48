"""Changes to a study or its files that could mislead."""

import subprocess

import pytest

import chpce_lab as lab
from chpce_lab.analysis import gate
from chpce_lab.campaign.progress import Watcher
from chpce_lab.errors import StudyError
from support import require
from support.commands import ELAPSED, script_study

CONTAINED = {"baremetal": {}, "chpce": {"image": "host"}}


def values(store, name="elapsed", **select):
    return store.dataset("solver", **select)[name].values.ravel().tolist()


def test_new_metric_rules_are_applied_to_the_stored_output(run):
    def study(**metrics):
        return script_study("echo elapsed 2 rate 7", {"metrics": metrics})

    rate = {"regex": r"rate (\S+)", "better": "higher"}
    run(study(**ELAPSED))
    store = run(
        study(rate=rate, absent={"regex": "no (such)", "better": "lower", "headline": False})
    )
    assert len(store.trials()) == 4
    assert values(store, "rate") == [7] * 4
    assert list(store.dataset("solver")) == ["rate", "absent"]
    (raw,) = store.path.glob("raw/*")
    raw.write_bytes(b"!" + raw.read_bytes()[1:])
    store = run(study(**ELAPSED))
    assert store.trials()["status"].tolist() == ["invalid"] + ["ok"] * 5
    assert set(store.progress()["state"]) == {"done"}


def test_a_corrected_direction_also_holds_where_nothing_is_run_again(run):
    script = 'echo elapsed $([ -z "$SIDE" ] && echo 10 || echo 12).$$'
    mistaken = {"metrics": {"elapsed": ELAPSED["elapsed"] | {"better": "higher"}}}
    run(script_study(script, mistaken, threads=[1, 2], repeats=8))
    table = lab.compare(run(script_study(script, threads=[2], repeats=8)))
    assert table["verdict"].tolist() == ["slower", "slower"]


def test_an_old_problem_at_other_threads_does_not_stand_beside_the_new_one(run):
    run(script_study("echo elapsed {n}", {"n": 1000}, threads=[1, 2]))
    store = run(script_study("echo elapsed {n}", {"n": 1}, threads=[2]))
    assert values(store, variant=0) == [1] * 4
    assert values(store, variant=1) == [1000] * 8
    store = run(script_study("echo elapsed {n}", {"n": 1}, threads=[3]))
    assert store.dataset("solver", variant=0)["threads"].values.tolist() == [2, 3]


def test_an_edited_script_on_the_node_is_not_pooled(run, tmp_path):
    for number in (1, 5):
        (tmp_path / "solver.sh").write_text(f"echo elapsed {number}")
        store = run(script_study(entry={"command": ["sh", tmp_path / "solver.sh"]}))
    assert values(store, variant=0) == [5] * 4


def test_variables_that_changed_between_runs_and_a_dropped_env_are_warned_of(run, monkeypatch):
    study = script_study()
    study["environments"]["old"] = {"runtime": "baremetal"}
    run(study)
    monkeypatch.setenv("UCX_TLS", "tcp")
    warnings = "\n".join(lab.compare(run(script_study(repeats=3))).attrs["warnings"])
    assert "The variables changed between the rounds of solver in" in warnings
    assert "No longer in the study, and still judged: old." in warnings


def test_a_preloaded_library_is_loaded_everywhere_or_refused(run, tmp_path):
    require("cc")

    def run_with(number, path):
        source = "#include <stdlib.h>\n__attribute__((constructor)) "
        source += f'void f(void){{setenv("N", "{number}", 1);}}'
        build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "x.so"]
        subprocess.run(build, input=source, text=True, check=True)
        preload = {"env": {"LD_PRELOAD": path}}
        environments = {
            "baremetal": {},
            "chpce": preload,
            "bare": {"runtime": "baremetal", **preload},
        }
        return run(script_study("echo elapsed $(printenv N || echo 1)", environments=environments))

    assert values(run_with(3, "./x.so")) == [1, 1, 3, 3, 3, 3]
    assert set(values(run_with(4, "./x.so"), variant=0, env="chpce")) == {4}
    skipped = run_with(4, "./absent.so").progress().query("state == 'skipped'")
    assert skipped["env"].tolist() == ["chpce", "bare"]
    assert "absent.so is not loaded" in skipped["note"].iloc[0]


def test_linked_and_empty_folders_are_shipped(run, tmp_path):
    for folder in ("real", "case/out"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "real/mesh").write_text("elapsed 8")
    (tmp_path / "case/linked").symlink_to("../real")
    study = script_study("cp case/linked/mesh case/out/ && cat case/out/mesh", {"inputs": ["case"]})
    assert values(run(study)) == [8] * 4
    (tmp_path / "real/loop").symlink_to("../case")
    with pytest.raises(StudyError, match="leads back"):
        run(study)


def test_a_build_may_write_its_own_folder_into_the_program(run, tmp_path):
    require("cc")
    (tmp_path / "l.c").write_text("int answer(void){return 9;}")
    (tmp_path / "m.c").write_text(
        '#include <stdio.h>\nint answer(void); int main(){printf("elapsed %d", answer());}'
    )
    build = "cc -shared -fPIC l.c -o libl.so && cc m.c -L. -ll -Wl,-rpath,$(pwd) -o m"
    entry = {"command": ["./m"], "inputs": ["l.c", "m.c"], "build": ["sh", "-c", build]}
    assert values(run(script_study(entry=entry, environments=CONTAINED))) == [9] * 4


def test_a_benchmark_that_fits_no_thread_count_is_refused(run):
    require("mpiexec")
    with pytest.raises(StudyError, match=r"no multiple of threads_per_rank.*set `threads`"):
        run(script_study(entry={"mpi": True, "threads_per_rank": 2}))


def test_an_mpi_program_without_its_launcher_is_pointed_out(run):
    class Listener(Watcher):
        def note(self, message):
            notes.append(message)

    require("hpcc")
    notes = []
    entry = {"command": ["hpcc"], "timeout": "0.01s"}
    run(script_study(entry=entry, threads=2, repeats=1), progress=Listener())
    assert any("Add `mpi: true`" in note for note in notes)


def test_stores_of_different_problems_or_the_same_trials_fail_the_gate(tmp_path):
    for n in (1, 2):
        study = script_study("echo elapsed {n}.$$", {"n": n}, environments=["baremetal"], repeats=8)
        lab.run(study, tmp_path / str(n), progress=False)
    (reason,) = gate(lab.compare(tmp_path / "1", against=tmp_path / "2"))
    assert "solver had n=2 and has 1" in reason
    assert "same 8 trials" in gate(lab.compare(tmp_path / "1", against=tmp_path / "1"))[0]
