"""What every script calls. Its imports are minimal, as the fork server may execute the job instead."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

lazy from medml.workflow.execution import execute_job

SOCKET_VARIABLE = "MEDML_FORK_SERVER"


def run_step(function: str, snakemake: Any) -> None:
    """Call `function`, named as "medml.steps.module:function", with the job's inputs, outputs and settings."""
    request = {
        "function": function,
        "spec": snakemake.params.spec,
        "inputs": _to_json_paths(snakemake.input),
        "outputs": _to_json_paths(snakemake.output),
        "log": str(snakemake.log[0]),
    }
    if uses_fork_server(snakemake):
        with send_request(os.environ[SOCKET_VARIABLE], {"directory": str(Path.cwd()), "job": request}) as connection:
            has_succeeded = connection.recv(1) == b"1"
    else:
        os.environ["OPENCV_FOR_THREADS_NUM"] = str(snakemake.threads)  # Snakemake limits only BLAS and OpenMP
        has_succeeded = execute_job(**request)
    sys.exit(0 if has_succeeded else 1)


def uses_fork_server(snakemake: Any) -> bool:
    """Return whether the fork server executes this job. Its workers are single-threaded."""
    return SOCKET_VARIABLE in os.environ and snakemake.threads == 1


def send_request(address: str, request: dict[str, Any]) -> socket.socket:
    """Send `request` to the fork server at `address`, and return the open connection."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    connection.sendall(json.dumps(request).encode() + b"\n")
    return connection


def _to_json_paths(named_paths: Any) -> dict[str, str | list[str]]:
    return {name: paths if isinstance(paths, str) else list(paths) for name, paths in named_paths.items()}
