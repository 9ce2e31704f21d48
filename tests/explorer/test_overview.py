"""The ranking that the explorer opens on, and the way from there to a benchmark and a cause."""

import shlex

import pytest

import chpce_lab as lab
from chpce_lab.explorer import explore
from support.campaigns import cells_of, imported_store, values
from support.commands import write_study
from support.explorer import click, copied, run_code, targets, text_of
from support.stores import fill_store, metric
from support.why import printed_study


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    """By name or by size alone, these would come in another order."""
    cells = [
        *cells_of("startup", ("baremetal", "docker-overlay"), metrics={"start": metric("ms")}),
        *cells_of("micro-dgemm", ("baremetal", "vm-generic")),
        *cells_of("micro-gups", ("baremetal", "chpce", "vm-generic")),
        *cells_of("micro-stream", ("baremetal", "docker-bridge")),
        *cells_of("micro-p2p", ("baremetal", "docker-bridge", "docker-overlay"), (2,)),
        *cells_of("command", ("baremetal",), name="alone", metrics={"elapsed": metric()}),
    ]
    return fill_store(tmp_path_factory.mktemp("costs") / "store", cells, values, 16)


def links(explorer, to="figure"):
    return {
        text: message for text, message in targets(explorer.overview.pane) if message["go to"] == to
    }


def test_benchmarks_are_described_and_ranked_by_their_largest_real_cost(costs, saved):
    explorer = explore(costs)
    assert (explorer.overview.box.layout.display, explorer.figure_tab.pane.value) == (None, "")
    order = ["micro-p2p", "micro-stream", "micro-gups", "startup", "micro-dgemm", "alone"]
    assert list(links(explorer)) == order
    text = text_of(explorer.overview.pane.value)
    assert "micro-p2p MPI messages between pairs of ranks 2.4" in text
    assert "Docker, overlay network (docker-overlay)" in text
    assert "adds 1.4 ms" in text
    assert "Emulated: 3.0" in text
    drawn = run_code(copied(explorer.overview.pane))["figure"].data
    assert (list(drawn["benchmark"]), list(saved)) == (order[:-1], ["overview"])
    assert list(drawn["env"]) == [links(explorer)[name]["env"] for name in order[:-1]]

    explorer.overview.envs.widget.value = ("docker-bridge",)
    assert {message.get("env") for message in links(explorer).values()} == {"docker-bridge", None}


def test_a_sweep_in_one_environment_is_listed_with_its_costliest_value(tmp_path):
    cells = [
        cell
        for block in (128, 64, 32)
        for cell in cells_of(
            "micro-dgemm", ["baremetal"], parameters={"block": block}, swept=["block"]
        )
    ]
    explorer = explore(fill_store(tmp_path / "store", cells, values, 3))
    assert "block=32 against block=128" in text_of(explorer.overview.pane.value)
    assert list(links(explorer)) == ["micro-dgemm"]


def test_a_link_opens_the_result_that_the_overview_names(costs):
    explorer = explore(costs, envs="docker-bridge")
    explorer.overview.envs.widget.value = ()
    message = links(explorer)["micro-p2p"]
    click(explorer, message)
    view = explorer.view
    assert (view.benchmark, view.metric) == ("micro-p2p", message["metric"])
    assert "docker-overlay" in view.envs
    assert explorer.overview.box.layout.display == "none"
    assert "<img" in explorer.figure_tab.pane.value
    explorer.back.click()
    assert explorer.overview.box.layout.display is None


def test_why_gives_the_suspects_and_a_command_and_then_that_commands_answer(tmp_path, saved):
    study = write_study(tmp_path, printed_study("1 + 3 * ${SLOW:-0}", SLOW=1), "my study.yml")
    explorer = explore(lab.run(study, tmp_path / "store", progress=False, netcdf=False))
    click(explorer, links(explorer, "why")["why?"])
    text = text_of(explorer.why_tab.pane.value)
    assert "4.0 times as slow" in text
    assert "Suspect: SLOW: 1 in wrapped, unset in baremetal" in text
    assert "not tested" in text
    words = ["chpce", "why", str(study), "wrapped", "--store", str(tmp_path / "store")]
    assert shlex.join(words) in text

    lab.why(words[2], words[5], words[3], progress=False)
    assert explorer.check_store()
    explorer.reload()
    text = text_of(explorer.why_tab.pane.value)
    assert "SLOW proved 100% (100% to 100%) 1 in wrapped, unset in baremetal" in text
    assert "not tested" not in text
    names = run_code(copied(explorer.why_tab.pane))
    assert (names["causes"]["cause"][0], saved) == ("SLOW", {"solver-slowdowns": names["figure"]})
    assert list(links(explorer.open(), "why")) == ["SLOW"]


def test_why_says_when_nothing_is_slower_or_nothing_can_be_run(tmp_path):
    explorer = explore(imported_store(tmp_path / "store"))
    click(explorer, links(explorer, "why")["why?"])
    assert "These results were imported" in explorer.why_tab.pane.value
    explorer.controls.envs["kvm"].value = False
    assert "No chosen environment is slower" in explorer.why_tab.pane.value
