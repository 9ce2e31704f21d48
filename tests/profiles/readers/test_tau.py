import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.profiles.measured import Output
from chpce_lab.profiles.readers.tau import functions
from chpce_lab.profiles.readers.tau import profile as tau
from chpce_lab.profiles.readers.tau.profile import build_profile
from support.profiles import tau_text

ROWS = [
    ("main  ", 1, 10, 100),
    ("solve()", 4, 60, 90),
    ("MPI_Wait() [THROTTLED]", 100001, 30, 30),
    ("main   => solve()", 4, 60, 90),
    ("main   => solve() => MPI_Wait() [THROTTLED]", 100001, 30, 30),
    ("[CONTEXT] solve()", 2, 0, 50),
    ("[SAMPLE] dgemm [{a.c} {3}]", 2, 50, 50),
    ("main => solve() => [CONTEXT] solve() => [SAMPLE] dgemm [{a.c} {3}]", 2, 50, 50),
]
TEXT = tau_text(ROWS, events=[("size : a => b", 2, 8, 4, 6, 80)], metadata={"Hostname": "n1"})


def read(**texts):
    named = {f"profile.{name[1:].replace('_', '.')}": text for name, text in texts.items()}
    return build_profile(named, named.__getitem__)


def test_paths_samples_and_events_stand_beside_the_functions():
    own = read(p0_0_0=TEXT).squeeze(["metric", "rank", "thread"])
    assert list(own["function"]) == ["main", "solve()", "MPI_Wait()"]
    assert own["exclusive"].sum() == 100
    assert list(own["throttled"]) == [False, False, True]
    assert own["path_exclusive"].sel(path="main => solve() => MPI_Wait()") == 30
    assert own["sampled"].sel(sample="dgemm [{a.c} {3}]") == 50
    assert own["event_mean"].sel(event="size : a => b") == 6
    assert (own["host"], own["unit"], own.attrs["Hostname"]) == ("n1", "us", "n1")


@pytest.mark.parametrize("name", ["solve()  [ <n> = <64> ]", "solve() n=64"])
def test_rows_of_parameter_profiling_stand_beside_the_paths(name):
    text = tau_text([*ROWS, (name, 3, 45, 70)]).replace(
        '45 70 0 GROUP="TAU_USER"', '45 70 0 GROUP="TAU_PARAM | TAU_USER"'
    )
    own = read(p0_0_0=text).squeeze(["metric", "rank", "thread"])
    row = own.sel(path=name)
    assert (row["path_calls"], row["path_exclusive"], row["path_inclusive"]) == (3, 45, 70)
    assert own["exclusive"].sum() == 100
    measured = functions.read(Output({"profile.0.0.0": text}))
    assert sum(measured.values.values()) == pytest.approx(100e-6)


def test_ranks_are_in_numeric_order_and_what_one_never_ran_is_missing():
    dataset = read(p10_0_0=TEXT, p2_0_0=tau_text(ROWS[:1]), p2_0_1=tau_text([]))
    assert list(dataset["rank"]) == [2, 10]
    solve = dataset["exclusive"].sel(function="solve()", metric="TIME")
    np.testing.assert_array_equal(solve, [[np.nan, np.nan], [60, np.nan]])


def test_a_process_without_mpi_is_rank_zero_only_when_alone():
    assert list(read(**{"p-1_0_0": TEXT})["rank"]) == [0]
    both = read(**{"p-1_0_0": tau_text([("sh", 1, 1, 1)]), "p0_0_0": TEXT})
    assert "sh" not in both["function"]


def test_files_as_people_save_them(tmp_path):
    (tmp_path / "profile.0.0.0").write_text(TEXT)
    (tmp_path / "profile.1.0.0").write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    (tmp_path / "profile.2.0.0.gz").write_bytes(gzip.compress(TEXT.rstrip().encode()))
    (tmp_path / "profile.3.0.0").write_text(TEXT.replace("n1", "two\nlines"))
    (tmp_path / "profile.0.0.0.bak").write_text("not a profile")
    exclusive = lab.read_profile(tmp_path)["exclusive"]
    assert exclusive.sizes["rank"] == 4
    assert (exclusive == exclusive.sel(rank=0)).all()


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("", 1),
        ("hello\n", 1),
        (TEXT.replace(" 60 90", " 6x0 90", 1), 4),
        (TEXT.replace(" 60 90", " nan 90", 1), 4),
        (TEXT.replace(" 60 90", " 60", 1), 4),
        (TEXT.replace("8 templ", "9 templ"), 11),
        (TEXT[: TEXT.index('"[CONTEXT]') + 5], 8),
        (TEXT[: TEXT.index("0 aggregates")], 11),
        (TEXT.replace("2 8 4 6 80", "2 8"), 14),
    ],
)
def test_a_damaged_file_is_named_with_its_line(tmp_path, text, line):
    (tmp_path / "profile.0.0.0").write_text(TEXT)
    (tmp_path / "profile.1.0.0").write_text(text)
    with pytest.raises(lab.LabError, match=rf"profile\.1\.0\.0, line {line}: "):
        lab.read_profile(tmp_path)


def test_refusals_name_their_remedy(tmp_path, monkeypatch):
    with pytest.raises(lab.LabError, match="Check the path"):
        lab.read_profile(tmp_path / "absent")
    with pytest.raises(lab.LabError, match="PROFILEDIR"):
        lab.read_profile(tmp_path)
    (tmp_path / "profile.0.0.0").write_text(TEXT)
    monkeypatch.setattr(tau, "MAX_VALUES", 20)
    with pytest.raises(lab.LabError, match="paths=False"):
        lab.read_profile(tmp_path)
    assert "path" not in lab.read_profile(tmp_path, paths=False).dims
    (tmp_path / "MULTI__TIME").mkdir()
    (tmp_path / "MULTI__TIME/profile.0.0.0").write_text(TEXT)
    with pytest.raises(lab.LabError, match="mixes two runs"):
        lab.read_profile(tmp_path)


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.from_regex(r'f[a-z"<>&, 0-9(){}]{0,12}\)', fullmatch=True), st.integers(0, 2**50)
    )
)
def test_any_names_come_back_with_their_values(values):
    dataset = read(p0_0_0=tau_text([(name, 1, v, v) for name, v in values.items()]))
    found = zip(dataset["function"].to_numpy(), dataset["exclusive"].to_numpy().flat, strict=True)
    assert dict(found) == values


def test_a_truncated_file_is_refused_unless_it_has_every_function():
    end_of_functions = TEXT.index("0 aggregates") + len("0 aggregates")
    for length in range(0, end_of_functions, 7):
        with pytest.raises(lab.LabError, match=r"profile\.0\.0\.0, line \d+: "):
            read(p0_0_0=TEXT[:length])
    assert read(p0_0_0=TEXT[:end_of_functions])["exclusive"].sum() == 100
    with pytest.raises(lab.LabError, match="user events"):
        read(p0_0_0=TEXT[: end_of_functions + 5])
