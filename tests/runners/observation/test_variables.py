import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab.diagnosis.observation import is_hidden, values_differ
from chpce_runners.observation.variables import VariableFilter


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "7") for name in ("API_TOKEN", "MYSQL_PWD", "db_pw", "OMPI_MCA_pmix_key", "PIN")),
        ("DATABASE", "postgres://me:hunter2@db/x"),
        ("UCX_PROXY", "https://hunter2@proxy"),
        ("MIRROR", "me:hunter2@host"),
        ("OPTIONS", "--password hunter2"),
        ("CONNECTION", "Server=db;Password=hunter2"),
        ("SETTINGS", '{"apiKey": "hunter2"}'),
        ("HEADER", "Bearer hunter2hunter2"),
        ("HOOK", "https://chat/services/T0/a1b2c3d4e5f6a7b8c9"),
        ("INNOCENT", "xyz_16C7e42F292c6912E7710c838347Ae178B4a"),
        ("INNOCENT", "123e4567-e89b-12d3-a456-426614174000"),
        ("COPY", "it is correct-horse"),
    ],
)
def test_a_secret_is_hidden_by_its_name_or_its_value(name, value):
    known = {"SITE_SECRET": "correct-horse"}
    for inherited, seen in (({}, value), ({name: value}, value), ({name: value}, "")):
        variables = VariableFilter("key", known | inherited)
        kept = variables.apply({name: seen})
        assert value not in (kept[name], *variables.revealed.values())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SOLVER_MODE", "careful"),
        ("SOLVER_PASSES", "12"),
        ("OMP_WAIT_POLICY", "passive"),
        ("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2_Usable,-FMA4:glibc.malloc.mmap_threshold=4096"),
        (
            "LD_PRELOAD",
            "/opt/spack/jemalloc-5.3-x7k2m9q4w8e1r5t3y6u0i2o4p7a9s1d3/lib/libjemalloc.so",
        ),
        (
            "JAVA_TOOL_OPTIONS",
            "-Xint -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ParallelGCThreads=2",
        ),
        ("OLDPWD", "/home"),
    ],
)
def test_an_ordinary_variable_that_the_environment_sets_keeps_its_value(name, value):
    assert VariableFilter("key", {}).apply({name: value}) == {name: value}


def test_an_unknown_inherited_value_is_hidden_until_a_process_lacks_it():
    inherited = {"NOTE": "mine", "OMP_SCHEDULE": "static", "LEVEL": "2"}
    same, other = VariableFilter("key", inherited), VariableFilter("key", inherited)
    kept = same.apply(inherited)
    assert [name for name in kept if is_hidden(kept[name])] == ["NOTE"]
    assert not same.revealed
    other.apply({"LEVEL": "2"})
    assert other.revealed[kept["NOTE"]] == "mine"


@settings(max_examples=25)
@given(st.text(), st.text())
def test_secrets_can_be_compared_only_under_one_key(first, second):
    def hidden(key, value):
        return VariableFilter(key, {}).apply({"TOKEN": value})["TOKEN"]

    assert values_differ(hidden("a", first), hidden("a", second)) == (first != second)
    assert hidden("a", first).split(":")[2] != hidden("b", first).split(":")[2]
    assert not values_differ(hidden("a", first), hidden("b", second))
