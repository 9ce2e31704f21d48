"""The manual's examples work, and its links lead somewhere."""

import re
import runpy
import shlex
import subprocess

import pytest
import typer
import yaml

from chpce_lab.cli.main import app
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from study.test_json_schema import VALIDATOR
from support import ROOT
from support.commands import CHPCE

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)')
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
    return [text for language, text in found if language in languages]


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in LINK.findall(page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_manual_stays_within_its_word_limit():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 29_000


def test_the_api_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text() == generated, "Run `make docs`."


def study_around(example, loader=yaml.BaseLoader):
    part = yaml.load(example, loader)
    part = {"benchmarks": part} if isinstance(part, list) else part
    return {"environments": ["baremetal"], "benchmarks": ["micro-stream"], **part}


@each_page
def test_yaml_examples_are_valid_studies(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in blocks(page, "yaml"):
        VALIDATOR.validate(study_around(example, yaml.SafeLoader))
        while True:
            try:
                assert load_study(study_around(example)).workloads
                break
            except StudyError as refusal:
                # The reader's own files, which the example names.
                if not (absent := re.search(r"There is no (\S+) in ", str(refusal))):
                    raise
                (tmp_path / absent[1]).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / absent[1]).touch(exist_ok=False)


@each_page
def test_command_lines_name_real_commands_and_options(page):
    text = "\n".join(blocks(page, "", "sh", "console")).replace("\\\n", " ")
    inline = re.findall(r"`chpce ([^`]+)`", page.read_text())
    for line in [*re.findall(r"(?m)^(?:\$ )?(?:\.venv/bin/)?chpce (?! )(.*)", text), *inline]:
        command = typer.main.get_command(app)
        for word in shlex.split(line, comments=True):
            word = word.strip("[]").partition("=")[0]
            if word in ("--", "|", ">"):
                break
            if word.startswith("--"):
                options = {name for p in command.params for name in p.opts + p.secondary_opts}
                assert word in options | {"--help"}, line
            elif hasattr(command, "commands"):
                assert word in command.commands, line
                command = command.commands[word]


def test_the_first_figure_shows_what_its_description_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    names = {}
    exec(*blocks(ROOT / "docs/getting-started.md", "python"), names)
    largest = names["verdicts"].groupby("env")["overhead"].max()
    assert largest.pop("container") < 0.01
    assert (largest > 0.1).all()
    assert (tmp_path / "figures/lammps.pdf").exists()


@pytest.mark.slow
def test_the_examples_on_studies_and_the_store_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    studies, store = ROOT / "docs/studies.md", ROOT / "docs/store.md"
    (tmp_path / "study.yml").write_text(blocks(studies, "yaml")[0].replace("max: 20", "max: 6"))
    for line in blocks(studies, "sh")[0].splitlines():
        subprocess.run([CHPCE, *shlex.split(line, comments=True)[1:]], check=True)
    names = {}
    for example in blocks(studies, "python") + blocks(store, "python"):
        exec(example, names)
    assert set(names["verdicts"]["block"]) == {32, 64}
    assert "gups" in names["output"]
