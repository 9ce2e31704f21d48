import pytest
import yaml
from jsonschema import Draft7Validator

from chpce_lab.shipped import shipped
from chpce_lab.study.json_schema import study_schema
from study.test_loading import STUDY

VALIDATOR = Draft7Validator(study_schema())


def test_it_is_a_schema_that_takes_every_shipped_study():
    Draft7Validator.check_schema(VALIDATOR.schema)
    for text in [STUDY, *(path.read_text() for path in shipped("data").glob("studies/**/*.yml"))]:
        VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("repeats:", "repeets:"),
        ("min:", "least:"),
        ("micro-stream", "micro-straem"),
        ("{n:", "{size:"),
        ("chpce: {image", "chpce: {imgae"),
        ("runtime: docker", "runtime: dokker"),
        ("network:", "netwrok:"),
        ("repeats:", "binding: core\nrepeats:"),
        ("repeats:", "instruments: [pappi]\nrepeats:"),
        ("repeats:", "instruments: [{tau: {calpath: 2}}]\nrepeats:"),
    ],
)
def test_it_marks_a_typo(old, new):
    assert not VALIDATOR.is_valid(yaml.safe_load(STUDY.replace(old, new)))
