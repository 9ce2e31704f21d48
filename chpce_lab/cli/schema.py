"""`chpce schema`: the JSON Schema of study files."""

import json

from chpce_lab.cli.common.options import Verbose


def schema(verbose: Verbose = 0) -> None:
    """Print the JSON Schema of study files, for an editor."""
    from chpce_lab.study.json_schema import study_schema

    print(json.dumps(study_schema(), indent=1))
