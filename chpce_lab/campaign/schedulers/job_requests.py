"""The jobs that a study asks its scheduler for."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.config

from chpce_lab.campaign.schedulers.base import Request
from chpce_lab.campaign.schedulers.registry import scheduler_of
from chpce_lab.study import Study


def job_sizes(study: Study) -> dict[str, int]:
    """Return how many nodes to ask for of each type."""
    cluster = study.config.cluster
    assert cluster.batch
    usual = cluster.batch.nodes or max(study.config.nodes)
    return {name: each.nodes or usual for name, each in cluster.real_types().items()}


def make_request(study: Study, type_name: str, nodes: int, name: str) -> Request:
    """Return the request for some nodes of a type."""
    cluster = study.config.cluster
    batch, node_type = cluster.batch, cluster.node_type(type_name)
    assert batch
    # An option pasted with its prefix would have that twice, and so become a comment.
    prefix = rf"^\s*{re.escape(scheduler_of(cluster).prefix)}\s+"
    options = tuple(re.sub(prefix, "", each) for each in (*batch.options, *node_type.options))
    place = batch.account, node_type.partition or batch.partition
    return Request(
        name, nodes, batch.walltime, type_name, *place, batch.cores, batch.memory, options
    )


def worker_request(study: Study, type_name: str, nodes: int) -> Request:
    """Return the request of a job of workers, completed from dask-jobqueue's configuration."""
    request = make_request(study, type_name, nodes, "chpce-worker")
    return replace(
        request,
        partition=request.partition or _configured(study, "queue"),
        account=request.account or _configured(study, "account") or _configured(study, "project"),
        resources=_configured(study, "resource-spec"),
    )


def worker_jobs(study: Study) -> dict[str, list[int]]:
    """Return for each node type the nodes of each job: all in one, where the scheduler can."""
    scheduler = scheduler_of(study.config.cluster)
    return {
        name: [nodes] if scheduler.spans_nodes(worker_request(study, name, nodes)) else [1] * nodes
        for name, nodes in job_sizes(study).items()
    }


def job_header(study: Study, type_name: str, nodes: int) -> list[str]:
    """Return the directives of a job of workers."""
    return scheduler_of(study.config.cluster).header(worker_request(study, type_name, nodes))


def job_script(study: Study, type_name: str, nodes: int, script: str, folder: Path) -> str:
    """Return the job that gives a script to `bash -s` on each node. `folder` takes its files."""
    scheduler, request = scheduler_of(study.config.cluster), worker_request(study, type_name, nodes)
    prologue = _configured(study, "job-script-prologue") or ()
    body = scheduler.worker_body(request, script, folder)
    return "\n".join(["#!/bin/bash", *scheduler.header(request), *prologue, body, ""])


def _configured(study: Study, key: str) -> Any:
    return dask.config.get(f"jobqueue.{study.config.cluster.kind}.{key}", None)
