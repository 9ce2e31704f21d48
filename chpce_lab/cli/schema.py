"""`chpce schema`: the JSON Schema of study files."""

import json


def schema() -> None:
    """Print the JSON Schema of study files, for an editor."""
    from chpce_lab.study.json_schema import study_schema

    print(json.dumps(study_schema(), indent=1))
