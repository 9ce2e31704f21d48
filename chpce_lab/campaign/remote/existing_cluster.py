"""Joining a Dask cluster that someone else runs."""

import warnings
from typing import Any

from distributed import Client, Security

from chpce_lab.campaign.remote.ssh import cluster_file
from chpce_lab.campaign.remote.worker_script import mismatch, versions
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study

_CONNECT_SECONDS = 10


def connect(study: Study) -> Client:
    """Return a client of the scheduler at the study's `address:`."""
    cluster, security = study.config.cluster, None
    if tls := cluster.tls:
        files = {key: cluster_file(study, name, "tls", key) for key, name in tls if name}
        security = Security(
            require_encryption=True,
            tls_ca_file=files["ca"],
            tls_client_cert=files["cert"],
            tls_client_key=files.get("key"),
        )
    timeout = min(cluster.patience, _CONNECT_SECONDS)
    try:
        with warnings.catch_warnings(action="ignore"):  # Versions are checked below.
            return Client(cluster.address, security=security, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise study.error(
            ("cluster", "address"),
            f"No Dask scheduler lets this client in: {str(error).rstrip('.')}. Check that it runs, "
            "and for a tls:// address give `tls: {ca: FILE, cert: FILE, key: FILE}`.",
        ) from None


def check_client(client: Client) -> None:
    """Refuse a client that is unusable, or whose workers have another Python or Dask version."""
    if not isinstance(client, Client) or client.asynchronous or client.status != "running":
        raise ClusterError("`client=` takes a running, synchronous distributed.Client.")
    reports: Any = client.get_versions()
    for address, report in reports["workers"].items():
        python, dask = (report["packages"][name] for name in ("python", "distributed"))
        if (found := [".".join(python.split(".")[:2]), dask]) != versions():
            message = mismatch().format(f"The worker at {address}", *found)
            raise ClusterError(f"{message} Restart it with those.")
