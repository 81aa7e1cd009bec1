"""Holds each connection that a command tries, until the harness has allowed, refused or diverted it."""

import errno
import os
import select
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import trio

from hardknock_chaos.common.loopback import LOOPBACK
from hardknock_chaos.errors import HarnessError, leaves
from hardknock_chaos.processes.connect_attempt import ConnectAttempt

SCRIPT = Path(__file__).with_name("connect_filter.py")
_PYTHON = (sys.executable, "-I", "-S")


class CannotWatch(HarnessError):
    """Seccomp does not work here, for the reason in `why`."""

    def __init__(self, why: str) -> None:
        super().__init__(
            f"Connections cannot be watched on this machine, as seccomp failed: {why}.",
            "If a fault is `unreachable`, give it `how: reset`.",
        )
        self.why = why


class ConnectWatch:
    """The watcher of the commands that start with its `launcher`. What `decide` leaves open is allowed.

    With `covers_all`, it also sees each call that sends to an address, and io_uring is turned off."""

    def __init__(
        self, folder: Path, decide: Callable[[ConnectAttempt], Awaitable[None]], *, covers_all: bool = False
    ) -> None:
        self.launcher = [*_PYTHON, str(SCRIPT), str(folder / "socket"), "all" if covers_all else "connect"]
        self._folder = folder
        self._decide = decide

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        with trio.socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
            folder = os.open(self._folder, os.O_PATH)
            try:
                await inbox.bind(f"/proc/self/fd/{folder}/socket")  # An address is short.
            finally:
                os.close(folder)
            task_status.started()
            async with trio.open_nursery() as nursery:
                while True:
                    said, rights, _, _ = await inbox.recvmsg(200, socket.CMSG_LEN(4), socket.MSG_CMSG_CLOEXEC)
                    if not rights:
                        raise CannotWatch(said.decode(errors="replace"))
                    nursery.start_soon(self._serve, int.from_bytes(rights[0][2], sys.byteorder))

    async def _serve(self, listener: int) -> None:
        """Answer one filter's calls, until no process has that filter."""
        state = select.poll()
        state.register(listener, select.POLLIN)
        try:
            async with trio.open_nursery() as nursery:
                while True:
                    await trio.lowlevel.wait_readable(listener)
                    events = dict(state.poll(0)).get(listener, 0)
                    if events & select.POLLIN:
                        with suppress(FileNotFoundError):  # The caller has died meanwhile.
                            nursery.start_soon(self._answer, ConnectAttempt(listener))
                    elif events:
                        return
        finally:
            os.close(listener)

    async def _answer(self, attempt: ConnectAttempt) -> None:
        try:
            await self._decide(attempt)
            if not attempt.is_answered:
                attempt.allow()
        except OSError as error:
            if not attempt.is_answered:  # A call that could not be judged does not go ahead.
                with suppress(OSError):
                    attempt.refuse(error.errno or errno.EIO)
            elif error.errno == errno.EINVAL:
                raise CannotWatch("it takes Linux 5.5") from None


async def why_unavailable() -> str | None:
    """Why this machine cannot see and divert connections, if it cannot. It is tried once for each process."""
    return await trio.to_thread.run_sync(_why_unavailable)


@cache
def _why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "it takes Linux"
    if not Path("/proc/thread-self/children").exists():
        return "/proc does not list the children of a process"
    try:
        return None if trio.run(_diverts) else "it takes Linux 5.9, and the right to trace child processes"
    except Exception as raised:
        error = leaves(raised)[0]
        return error.why if isinstance(error, CannotWatch) else str(error)


async def _diverts() -> bool:
    """Whether a command that connects to a closed port can be led to an open one."""

    async def divert(attempt: ConnectAttempt) -> None:
        if attempt.destinations() == [closed.getsockname()]:
            attempt.divert(listening.getsockname()[1], lambda port: None)

    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server((LOOPBACK, 0)) as listening,
        socket.socket() as closed,
    ):
        closed.bind((LOOPBACK, 0))
        watch = ConnectWatch(Path(folder), divert, covers_all=True)
        code = f"import _socket; _socket.socket().connect({closed.getsockname()})"
        async with trio.open_nursery() as nursery:
            await nursery.start(watch.run)
            command = [*watch.launcher, *_PYTHON, "-c", code]
            done = await trio.run_process(command, capture_stderr=True, check=False)
            nursery.cancel_scope.cancel()
    return done.returncode == 0
