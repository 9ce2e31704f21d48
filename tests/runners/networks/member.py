"""Runs on a test host: opens a node's containers, then runs in them what its input asks for."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from chpce_runners.environments import EnvSpec, Launch, Site
from chpce_runners.environments.chpce.runtime import CHPCeSettings
from chpce_runners.errors import Unavailable
from chpce_runners.topology.places import Place

ORDINARY_ID = 54321


def become_ordinary():
    """After the imports, since this Python may be installed where only root can read."""
    os.setgroups([])
    os.setgid(ORDINARY_ID)
    os.setuid(ORDINARY_ID)
    os.environ["CHPCE_CACHE"] = f"/tmp/cache-{ORDINARY_ID}"


def serve(settings, place, ordinary, closing):
    if ordinary:
        become_ordinary()
    folder = Path(closing.enter_context(tempfile.TemporaryDirectory()))
    spec, instances = EnvSpec("chpce", CHPCeSettings(**settings)), []
    for container in range(place["containers"]):
        own = folder / str(container)
        own.mkdir()
        site = Site(
            f"{folder.name}-{container}", own, own, place=Place(**place, container=container)
        )
        instances.append(spec.at(site, resident=True))
        closing.callback(instances[-1].close)
        instances[-1].open()
    print(json.dumps([instance.endpoint().address for instance in instances]), flush=True)
    for container, script in map(json.loads, sys.stdin):
        instance = instances[container]
        done = instance.execute(Launch(("sh", "-ec", script), instance.site.work, os.environ))
        print(json.dumps([done.exit_code, done.text, done.complaint]), flush=True)


if __name__ == "__main__":
    try:
        with ExitStack() as stack:
            serve(*json.loads(sys.argv[1]), stack)
    except Unavailable as error:
        print(json.dumps(str(error)))
