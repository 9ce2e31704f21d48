"""Reaching hosts with the OpenSSH client, so that the user's configuration and keys apply."""

import math
from collections.abc import Sequence
from functools import partial

from chpce_lab.campaign.remote.piped_worker import RemoteCommand
from chpce_lab.campaign.remote.worker_script import failure_message
from chpce_lab.paths import expanded
from chpce_lab.study import Study

_REMEDIES = {
    "Host key verification failed": "Log in once with `ssh {}`, and check the host's key.",
    "Permission denied": "`ssh {}` must work without a prompt: load your key with `ssh-add`.",
    "Could not resolve hostname": "Check the name {}, or give it a HostName in ~/.ssh/config.",
}


def ssh_commands(study: Study, hosts: Sequence[str]) -> list[RemoteCommand]:
    """Return the `ssh` command for each host. A login shell sets up its modules and PATH."""
    cluster = study.config.cluster
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": math.ceil(min(max(cluster.patience, 10), 20)),
        "ServerAliveInterval": math.ceil(cluster.patience / 2),
        # Ignore what the user has configured for interactive logins.
        "ClearAllForwardings": "yes",
        "RemoteCommand": "none",
    }
    argv = ["ssh", "-T", "-x", *(f"-o{name}={value}" for name, value in options.items())]
    if cluster.ssh_config:
        argv += ["-F", cluster_file(study, cluster.ssh_config, "ssh_config")]
    types = {host: name for name, each in cluster.node_types.items() for host in each.hosts}
    return [
        RemoteCommand(
            host,
            [*argv, "--", host, "bash -l -s"],
            types.get(host, ""),
            explain=partial(_explain, host),
        )
        for host in hosts
    ]


def cluster_file(study: Study, name: str, *place: str) -> str:
    """Return the path of a file that `cluster:` names."""
    path = study.folder / expanded(name)
    if not path.is_file():
        raise study.error(("cluster", *place), f"There is no file {path}. Check the path.")
    return str(path)


def _explain(host: str, stderr: str) -> str:
    if "chpce: " in stderr:
        return failure_message(stderr)
    remedies = (remedy for symptom, remedy in _REMEDIES.items() if symptom in stderr)
    remedy = next(remedies, "Check that `ssh {} true` works, or remove the host.").format(host)
    return f"{failure_message(stderr).rstrip('.') or 'the connection was closed'}. {remedy}"
