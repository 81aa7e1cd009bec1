"""Dask's client for Trio code. It lives on an asyncio loop in a thread, and talks only to the scheduler."""

import asyncio
import logging
import threading
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import distributed
import trio

from hardknock_chaos.cluster import worker
from hardknock_chaos.errors import HarnessError, UsageError

SAME_EVERYWHERE = "Install the same versions on the coordinator, the scheduler and every worker."
_CONNECT_TIMEOUT = 10.0
_ANSWER_TIMEOUT = 60.0
_CLOSE_TIMEOUT = 5.0


class DaskClient:
    """The calls that the coordinator makes to the scheduler and, through it, to the workers."""

    def __init__(self, address: str, loop: asyncio.AbstractEventLoop) -> None:
        self.address = address
        self._loop = loop
        self._dask: Any = None

    async def connect(self) -> None:
        security = _security(self.address)

        async def start() -> None:
            options = {"set_as_default": False, "direct_to_workers": False, "timeout": _CONNECT_TIMEOUT}
            make: Any = distributed.Client
            self._dask = make(self.address, asynchronous=True, security=security, **options)
            await self._dask

        try:
            with trio.fail_after(3 * _CONNECT_TIMEOUT):
                await self._call(start)
        except Exception as error:
            why = str(error.__cause__ or error).rpartition(">: ")[2] or "it timed out"
            raise UsageError(
                f"no Dask scheduler answered at {self.address}: {why}",
                "Start one with `dask scheduler`, and check the address and any certificates.",
            ) from error
        try:
            with trio.fail_after(_ANSWER_TIMEOUT):
                theirs = await self._call(lambda: self._dask.run_on_scheduler(worker.versions))
        except Exception as error:
            cause = f"the scheduler at {self.address} cannot run hardknock-chaos: {error!r}"
            raise UsageError(cause, SAME_EVERYWHERE) from error
        refuse_other_versions("the scheduler", theirs)

    async def threads(self) -> dict[str, int]:
        """How many threads each worker has, by its address."""
        try:
            with trio.fail_after(_ANSWER_TIMEOUT):
                return dict(await self._call(lambda: self._dask.nthreads()))
        except Exception as error:
            raise HarnessError(f"the scheduler at {self.address} was lost", "Start it again.") from error

    async def ask(self, address: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function on a worker, outside of its threads. A worker that is silent is lost."""
        with trio.fail_after(_ANSWER_TIMEOUT):
            answers = await self._call(lambda: self._dask.run(function, *arguments, workers=[address]))
        return answers[address]

    async def run_trial(self, address: str, token: str, ticket: str, request: bytes) -> bytes | None:
        """The task is tied to its worker, so Dask never runs it a second time elsewhere."""

        async def submit() -> Any:
            options = {"key": worker.key_of(ticket), "workers": [address], "pure": False}
            task = self._dask.submit(worker.run_trial, token, ticket, request, **options)
            try:
                return await task
            finally:
                task.release()

        answer: bytes | None = await self._call(submit)
        return answer

    async def close(self) -> None:
        with trio.move_on_after(_CLOSE_TIMEOUT, shield=True), suppress(Exception):
            await self._call(lambda: self._dask.close())

    async def _call(self, start: Callable[[], Awaitable[Any]]) -> Any:
        async def call() -> Any:
            return await start()

        def wake(_: object) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(done.set)

        token, done = trio.lowlevel.current_trio_token(), trio.Event()
        future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        future.add_done_callback(wake)
        try:
            await done.wait()
        finally:
            future.cancel()
        return future.result()


def refuse_other_versions(who: str, theirs: Mapping[str, str]) -> None:
    for name, ours in worker.versions().items():
        if theirs.get(name) != ours:
            raise UsageError(
                f"{who} has {name} {theirs.get(name)}, and this machine has {ours}", SAME_EVERYWHERE
            )


@asynccontextmanager
async def open_client(address: str) -> AsyncIterator[DaskClient]:
    """A client that has yet to connect. Dask's logging is silenced, as the run explains each error itself."""
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(stop.wait())

    warnings.filterwarnings("ignore", module=r"distributed\.")
    levels = {each: each.level for each in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    (thread := threading.Thread(target=serve, daemon=True)).start()
    client = DaskClient(address, loop)
    try:
        yield client
    finally:
        await client.close()
        loop.call_soon_threadsafe(stop.set)
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(thread.join, _CLOSE_TIMEOUT)
        for logger, level in levels.items():
            logger.setLevel(level)


def _security(address: str) -> Any:
    if not address.startswith("tls://"):
        return None
    make: Any = distributed.Security
    security = make(require_encryption=True)
    fix = (
        "Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT "
        "and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY."
    )
    if not (security.tls_ca_file and security.tls_client_cert):
        raise UsageError(f"{address} needs a certificate authority and a client certificate", fix)
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise UsageError(f"the certificates for {address} cannot be read: {error}", fix) from error
    return security
