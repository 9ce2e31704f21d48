import codecs
import os
import time
from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab.errors import StudyError
from chpce_lab.shipped import shipped
from chpce_lab.study import load_study

STUDY = """\
name: first
baseline: baremetal
environments:
  baremetal: {}
  chpce: {image: host}
  docker-bridge: {runtime: docker, image: host, network: bridge}
benchmarks:
  - micro-stream
  - hpcc: {n: [1000, 2000]}
  - mysolver:
      command: [solver, --threads, "{threads}", no, 010]
      metrics:
        elapsed: {regex: 'elapsed (\\S+)', unit: s, better: lower}
threads: [1, 2]
repeats: {min: 6, max: 40}
margin: 3%
cluster: local
"""


def load(tmp_path, text):
    path = tmp_path / "study.yml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_study(path)


def meaning(study):
    workloads = [(w.name, w.sweep, w.threads, w.benchmark.parameters) for w in study.workloads]
    return study.name, study.environments, workloads, study.config.repeats, study.config.margin


def test_a_study_unfolds_into_environments_and_workloads(tmp_path):
    study = load(tmp_path, STUDY)
    runtimes = {name: spec.runtime for name, spec in study.environments.items()}
    assert runtimes == {"baremetal": "baremetal", "chpce": "chpce", "docker-bridge": "docker"}
    assert [(w.name, dict(w.sweep)) for w in study.workloads] == [
        ("micro-stream", {}),
        ("hpcc", {"n": 1000}),
        ("hpcc", {"n": 2000}),
        ("mysolver", {}),
    ]
    assert study.config.margin == 0.03


BY_ENV = """\
environments: {baremetal: {}, clang: {runtime: baremetal}}
benchmarks:
  - solver:
      command: [solver]
      run_in: ~
      by_env:
        clang:
          command: [solver-clang]
  - hpcc:
      by_env:
        clang:
          path: /opt/clang/hpcc
"""


def test_a_tilde_to_run_in_is_the_home_folder(tmp_path):
    assert load(tmp_path, BY_ENV).workloads[0].program_in("clang").run_in == "~"


@pytest.mark.parametrize(("value", "line"), [("[solver-clang]", 8), ("/opt/clang/hpcc", 12)])
def test_a_blank_value_under_by_env_is_refused(tmp_path, value, line):
    with pytest.raises(StudyError, match=rf"line {line}: .*by_env\.clang\.\w+: This is empty"):
        load(tmp_path, BY_ENV.replace(value, ""))


def test_words_that_yaml_would_convert_stay_as_written(tmp_path):
    assert load(tmp_path, STUDY).workloads[-1].benchmark.parameters.command[-2:] == ("no", "010")


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + STUDY.encode(),
        STUDY.replace("\n", "\r\n").encode(),
        STUDY.replace("\n", "\r").encode(),
        STUDY.encode("utf-16"),
        STUDY.replace("\n", " \t\n").encode(),
        STUDY.replace("\n  ", "\n\xa0\xa0").encode(),
        f"# Größe\n{STUDY}".encode("cp1252"),
        f"---\n{STUDY.rstrip()}".encode(),
        f"```yaml\n{STUDY}```\n".encode(),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "trailing", "pasted", "cp1252", "marker", "fence"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    assert meaning(load(tmp_path, saved)) == meaning(load(tmp_path, STUDY))


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("repeats:", "repeets:", 15, "Did you mean 'repeats'?"),
        ("micro-stream", "micro-straem", 8, "Did you mean 'micro-stream'?"),
        ("runtime: docker", "runtime: dokker", 6, "Did you mean 'docker'?"),
        ("chpce: {image", "chpce: {imgae", 5, "Did you mean 'image'?"),
        ("baseline: baremetal", "baseline: bare-metal", 2, "Did you mean 'baremetal'?"),
        ("better: lower", "better: lowr", 13, "Did you mean 'lower'?"),
        ("{n: [1000", "{nb: 64, N: [1000", 9, "Did you mean 'n'?"),
        ("[1, 2]", "[1, two]", 14, "Expected a whole number"),
        ("[1, 2]", "[1, 1]", 14, "stands twice"),
        ("margin: 3%", "name: second", 16, "Duplicate key 'name', first on line 1"),
        ("min: 6", "min: 60", 15, "above max"),
        ("(\\S+)", "\\S+", 13, "needs one"),
        ('"{threads}"', '"{thread}"', 11, "Did you mean 'threads'?"),
        ("      metrics:", "      rep: 3\n      metrics:", 12, "name of a dimension"),
        ("      metrics:", "      verdict: 3\n      metrics:", 12, "column of the verdicts"),
        ("  chpce:", "\tchpce:", 5, "no tabs"),
        ("name: first", "name: !!python/object/apply:os.getcwd []", 1, "not allowed"),
    ],
)
def test_a_mistake_is_refused_with_file_line_and_remedy(tmp_path, old, new, line, says):
    with pytest.raises(StudyError) as refusal:
        load(tmp_path, STUDY.replace(old, new))
    assert str(refusal.value).startswith(f"{tmp_path / 'study.yml'}, line {line}: ")
    assert says in str(refusal.value)


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (STUDY.replace("max: 40", "max: 100000"), "the limit is 1,000,000"),
        (STUDY + "#" * 2**18, "larger than 256 KiB"),
        ("a: " + "[" * 50_000, "nested deeper"),
        (ALIASES, "unfolds past"),
        (
            STUDY.replace("n: [1000, 2000]", f"n: {[*range(1, 200)]}, nb: {[*range(1, 200)]}"),
            "limit",
        ),
        (b"\x00\x01\x02\xff", "not a text file"),
        ("", "is a mapping"),
    ],
    ids=["trials", "size", "nesting", "aliases", "sweep", "binary", "empty"],
)
def test_a_study_past_a_limit_is_refused_before_it_is_unfolded(tmp_path, text, says):
    before = time.process_time()
    with pytest.raises(StudyError, match=says):
        load(tmp_path, text)
    # Unfolding any of these would take minutes.
    assert time.process_time() - before < 20


def test_a_missing_file_names_its_neighbour(tmp_path):
    (tmp_path / "study.yml").touch()
    with pytest.raises(StudyError, match=r"Did you mean 'study\.yml'"):
        load_study(tmp_path / "study.yaml")


def test_a_file_name_in_an_old_encoding_gives_a_name_that_can_be_stored(tmp_path):
    path = tmp_path / os.fsdecode(b"\xe9tude.yml")
    path.write_text(STUDY.replace("name: first", ""))
    assert load_study(path).name == "?tude"


def test_an_input_in_an_unknown_home_folder_is_refused():
    solver = {"command": ["solver"], "inputs": ["~no-such-user/mesh"]}
    with pytest.raises(StudyError, match="unknown home folder"):
        load_study({"environments": ["baremetal"], "benchmarks": [{"solver": solver}]})


def test_a_swept_setting_makes_one_env_per_value():
    sweep = {"docker": {"image": "host", "network": ["host", "bridge"]}}
    study = load_study({"environments": {"baremetal": {}, **sweep}, "benchmarks": ["hpcc"]})
    assert list(study.environments) == ["baremetal", "docker-host", "docker-bridge"]


def test_control_is_a_second_copy_of_the_baseline():
    study = load_study({"environments": ["baremetal"], "benchmarks": ["hpcc"], "control": True})
    assert study.environments["control"] == study.environments["baremetal"]


@pytest.mark.parametrize(
    "path", sorted(shipped("data").glob("studies/**/*.yml")), ids=lambda p: p.stem
)
def test_every_shipped_study_loads(path):
    assert load_study(path).workloads


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3)
    ),
    max_leaves=5,
)


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from places(item, (*path, key))


@settings(max_examples=300)
@given(st.sampled_from(list(places(yaml.safe_load(STUDY)))), junk)
def test_any_value_in_any_place_loads_or_is_refused(place, value):
    study = holder = yaml.load(STUDY, yaml.BaseLoader)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    with suppress(StudyError):
        assert load_study(study).workloads


@settings(max_examples=150)
@given(
    st.integers(0, len(STUDY)),
    st.integers(0, 5),
    st.text(":-[]{}&*!|>'\"%@`#,? \n\t\\0a", max_size=3),
)
def test_any_slip_of_the_keyboard_loads_or_is_refused(tmp_path_factory, at, cut, typed):
    with suppress(StudyError):
        folder = tmp_path_factory.getbasetemp()
        assert load(folder, STUDY[:at] + typed + STUDY[at + cut :]).workloads
