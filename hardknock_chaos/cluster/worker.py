"""The functions that the coordinator has Dask call on a worker. A `token` names one run's child process."""

import asyncio
import os
import sys
from importlib.metadata import version

import dask
import distributed

from hardknock_chaos._version import __version__
from hardknock_chaos.cluster import blobs
from hardknock_chaos.cluster.worker_process import ChildMessage, WorkerProcess

_DASKS_HASH_SEED = "6640"

_worker_processes: dict[str, WorkerProcess] = {}


def versions() -> dict[str, str]:
    """Every release must keep this function as it is, so that any two can tell that they differ."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"hardknock-chaos": __version__, "Python": python, "distributed": version("distributed")}


async def receive(digest: str, token: str, offset: int, chunk: bytes) -> None:
    await asyncio.to_thread(blobs.receive, digest, token, offset, chunk)


async def start_child(token: str, bundle: bytes) -> None:
    await asyncio.to_thread(blobs.discard_unused)
    _worker_processes[token] = WorkerProcess(bundle, _own_environment(), lambda: _worker_processes.pop(token))


async def news(token: str) -> list[ChildMessage] | None:
    """The child's messages since the last call, or None once the child has gone."""
    return await _worker_processes[token].news() if token in _worker_processes else None


def key_of(ticket: str) -> str:
    return f"trial-{ticket}"


def run_trial(token: str, ticket: str, request: bytes) -> bytes | None:
    """The Dask task. Dask cannot stop one that runs, so the task checks whether anyone still waits for it."""
    worker = distributed.get_worker()

    def is_wanted() -> bool:
        task = worker.state.tasks.get(key_of(ticket))
        is_closing = worker.status.name in ("closing", "closed", "failed")
        return task is not None and task.state != "cancelled" and not is_closing

    worker_process = _worker_processes.get(token)
    return worker_process.run(ticket, request, is_wanted) if worker_process else None


def cancel(token: str, ticket: str) -> bool:
    return token in _worker_processes and _worker_processes[token].cancel(ticket)


async def stop_child(token: str) -> None:
    if worker_process := _worker_processes.get(token):
        worker_process.stop()
        await worker_process.ended.wait()


def _own_environment() -> dict[str, str]:
    """The worker's environment, without what Dask put there."""
    injected = {"PYTHONHASHSEED": _DASKS_HASH_SEED, **dask.config.get("distributed.nanny.pre-spawn-environ")}
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DASK_") and not (name in injected and value == str(injected[name]))
    }
