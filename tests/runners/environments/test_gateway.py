"""An image made by a real Docker, taken in by each route and then run."""

import os
import subprocess

import pytest

from chpce_runners.images import resolve_image
from chpce_runners.images.gateway import Gateway
from chpce_runners.images.pulling import pull_image
from runners.environments.node import output, run_once, shell
from support.images import PROGRAMS, loopback_registry, make_root
from support.runtimes import CONTAINERS

pytestmark = pytest.mark.slow

DOCKERFILE = """
FROM scratch
COPY root /
RUN mkdir -p /opt/bin /data/old && touch /data/old/a /gone && cp /bin/echo /opt/bin/own
RUN rm -r /gone /data && mkdir /data && touch /data/new
ENV PATH=/opt/bin:/bin FLAVOUR="the image's" CHOSEN=image OMP_NUM_THREADS=64
ENTRYPOINT ["/bin/false"]
"""


def test_docker_save_and_a_registry_give_one_image_for_every_runtime(runtimes, call, tmp_path):
    runtimes.entry("docker")

    def run(*argv):
        variables = os.environ | runtimes.variables | {"DOCKER_BUILDKIT": "0"}
        done = subprocess.run(argv, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    make_root(tmp_path / "context/root", (*PROGRAMS, "mkdir", "cp", "rm", "taskset"))
    (tmp_path / "context/Dockerfile").write_text(DOCKERFILE)
    saved = tmp_path / "saved.tar"
    run("docker", "build", "--network=none", "--tag=solver:1", tmp_path / "context")
    run("docker", "save", "--output", saved, "solver:1")
    with loopback_registry(tmp_path / "registry") as address:
        copy = ("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false")
        run(*copy, f"docker-archive:{saved}", f"docker://{address}/solver:1")
        pull_image(Gateway.chosen(), f"{address}/solver:1", "pulled", tls_verify=False)
    assert resolve_image("pulled").digest == resolve_image(str(saved)).digest

    job = shell('ls /data; test -e /gone || own "$FLAVOUR" $CHOSEN $OMP_NUM_THREADS')
    for name in CONTAINERS:
        spec = runtimes.spec(name, image="pulled", env={"CHOSEN": "study"})
        assert output(call(run_once, spec, job)) == "new\nthe image's study 1\n", name
