"""`chpce run --repeats`, and a raised `repeats`, on a study that has ended."""

import json
import shlex

import pytest

import chpce_lab as lab
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from support.commands import chpce, script_study, write_study


def scattered(folder, **study):
    """The other env takes 0.9 and 1.1 in turn, so that few rounds leave it undecided."""
    script = (
        f'[ -n "$SIDE" ] || exec echo elapsed 1.00000; echo >> {shlex.quote(str(folder / "n"))}; '
        f"n=$(wc -l < {shlex.quote(str(folder / 'n'))}); "
        "echo elapsed $((900000 + n % 2 * 200000 + n))e-6"
    )
    return write_study(folder, script_study(script, **study))


def row_of(store):
    return lab.compare(store).iloc[0]


@pytest.mark.slow
def test_the_table_names_the_command_that_goes_on(tmp_path):
    scattered(tmp_path, repeats=8)
    chpce("run", "study.yml", "--store", "my store", cwd=tmp_path)
    needed = int(row_of(tmp_path / "my store")["rounds_needed"])
    output = chpce("compare", "--store", "my store", cwd=tmp_path).stdout
    command = shlex.split(output[output.index("chpce run") :].splitlines()[0])
    assert command[-2:] == ["--repeats", str(needed)]
    chpce(*command[1:-1], 12, cwd=tmp_path)
    row = row_of(tmp_path / "my store")
    assert (row["rounds"], row["stopping rule"]) == (12, "alpha-spending/2 8..8 then 8 12")
    assert "spent" not in row["note"]


def test_each_further_run_is_in_the_rule_and_the_first_file_still_counts_as_done(tmp_path):
    study, store = scattered(tmp_path, repeats=6), tmp_path / "store"
    options = {"progress": False, "netcdf": False}
    lab.run(study, store, **options)
    lab.run(study, store, repeats=8, **options)
    lab.run(scattered(tmp_path, repeats=9), store, **options)
    done = lab.run(scattered(tmp_path, repeats=6), store, **options)
    row = row_of(store)
    assert (row["rounds"], row["stopping rule"]) == (9, "alpha-spending/2 6..6 then 6 8 9")
    assert set(done.progress()["state"]) == {"done"}


@pytest.mark.slow
def test_a_study_of_the_first_release_says_that_it_has_spent_its_error_rate(tmp_path):
    study, store = scattered(tmp_path, repeats=8), tmp_path / "store"
    with pytest.MonkeyPatch.context() as patch:
        # That release stored no rule.
        patch.setattr("chpce_lab.analysis.stats.rules.StoppingRule.__str__", lambda _: "")
        lab.run(study, store, progress=False, netcdf=False)
    assert row_of(store)["stopping rule"] == "alpha-spending/1 8..8"
    done = chpce("run", study, "--store", store, "--repeats", 10)
    assert "spent their whole error rate" in " ".join((done.stdout + done.stderr).split())
    table = json.loads(chpce("compare", "--store", store, "--json").stdout)
    assert table["rows"][0]["stopping rule"] == "alpha-spending/1 8..8 then 8 10"
    assert any("all spent" in text for text in table["warnings"])


@pytest.mark.parametrize("repeats", [0, -1, 2.5, "many", 10**9])
def test_bad_repeats_are_refused(repeats):
    with pytest.raises(StudyError, match="repeats"):
        load_study(script_study()).with_repeats(repeats)
