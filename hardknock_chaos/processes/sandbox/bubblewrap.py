"""One sandbox. Its commands share its files, its processes and its loopback, and die with it."""

import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from signal import SIGKILL

import trio
from trio.lowlevel import FdStream

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.processes.client import (
    OUTPUT_LIMIT,
    Finished,
    Process,
    Replies,
    Supervisor,
    collect,
    encode_request,
    open_channel,
    open_null,
    open_pipe,
    send_descriptors,
)

_SANDBOX_INIT = Path(__file__).with_name("sandbox_init.py")
OWN_SCRIPTS = (
    _SANDBOX_INIT,
    _SANDBOX_INIT.parents[1] / "supervisor.py",
    _SANDBOX_INIT.parents[1] / "reaping.py",
)
"""What must be in every sandbox's view, besides this Python."""
_PATIENCE = 60.0


def _lost(detail: str = "") -> HarnessError:
    return HarnessError(f"The sandbox failed: {detail or 'it ended before its command did'}.")


class SandboxedProcess:
    """A command in a sandbox, with the interface of a `Process`."""

    def __init__(
        self, sandbox: "Sandbox", pid: int, stdin: FdStream | None, stdout: FdStream, stderr: FdStream
    ) -> None:
        self.stdin = stdin
        self.stdout = stdout
        self.stderr = stderr
        self.returncode: int | None = None
        self._sandbox = sandbox
        self._pid = pid  # in the sandbox's own pid namespace
        self._ended = trio.Event()
        self._spares_the_sandbox = False

    async def wait(self) -> int:
        await self._ended.wait()
        if self.returncode is None:
            raise _lost()
        return self.returncode

    async def signal(self, number: int) -> bool:
        return await self._sandbox.ask(f"signal {self._pid} {int(number)}") == "sent"

    async def kill(self) -> None:
        """End the whole sandbox, unless `kill_group` came first."""
        if not self._spares_the_sandbox:
            await self._sandbox.bubblewrap.kill()

    async def kill_group(self) -> None:
        """End the command's process group, and leave the sandbox up for the next command."""
        await self.signal(SIGKILL)
        self._spares_the_sandbox = True

    async def watch_exit(self, replies: Replies) -> None:
        if code := (await replies.next()).removeprefix("exited "):
            self.returncode = int(code)
        self._ended.set()


class Sandbox:
    """A running sandbox, with the interface of a `Supervisor`. Get one from `open_sandbox`."""

    def __init__(self, bubblewrap: Process, control: trio.socket.SocketType) -> None:
        self.bubblewrap = bubblewrap
        self._control = control

    @asynccontextmanager
    async def start(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, stdin: bool = False
    ) -> AsyncIterator[SandboxedProcess]:
        with ExitStack() as ours:
            replies = await self._send("start", ours)
            with ExitStack() as theirs:
                (stdout, fd1), (stderr, fd2) = open_pipe(ours, theirs), open_pipe(ours, theirs)
                typed, fd0 = open_pipe(ours, theirs, we_write=True) if stdin else (None, open_null(theirs))
                stdio = [fd0, fd1, fd2]
                with suppress(HarnessError):  # the reply, or its absence, explains the failure
                    await send_descriptors(replies.channel, stdio, encode_request(argv, env, cwd))
                word, _, detail = (await replies.next()).partition(" ")
            if word != "started":
                raise _lost(detail)
            sandboxed = SandboxedProcess(self, int(detail.split()[0]), typed, stdout, stderr)
            trio.lowlevel.spawn_system_task(sandboxed.watch_exit, replies, context=copy_context())
            try:
                yield sandboxed
            finally:
                await sandboxed.kill()

    async def run(
        self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path, timeout: float
    ) -> Finished:
        stdout, stderr, exit_code = BoundedBytes(OUTPUT_LIMIT), BoundedBytes(OUTPUT_LIMIT), None
        async with self.start(argv, env=env, cwd=cwd) as sandboxed, trio.open_nursery() as readers:
            readers.start_soon(collect, sandboxed.stdout, stdout)
            readers.start_soon(collect, sandboxed.stderr, stderr)
            with trio.move_on_after(timeout):
                exit_code = await sandboxed.wait()
            await sandboxed.kill()
        return Finished(exit_code, *(output.value().decode(errors="replace") for output in (stdout, stderr)))

    async def is_listening(self, port: int) -> bool:
        if not (answer := await self.ask(f"probe {port}")):
            raise _lost()
        return answer == "open"

    async def ask(self, request: str) -> str:
        with ExitStack() as stack:
            return await (await self._send(request, stack)).next()

    async def _send(self, request: str, stack: ExitStack) -> Replies:
        near_end, far_end = open_channel(stack)
        rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, far_end.fileno().to_bytes(4, sys.byteorder))
        with far_end, suppress(OSError, trio.ClosedResourceError):  # then no answer comes
            await self._control.sendmsg([request.encode()], [rights])
        return Replies(near_end)


@asynccontextmanager
async def open_sandbox(
    supervisor: Supervisor,
    program: str,
    mounts: Sequence[str],
    ports: Iterable[int],
    serve: Callable[[socket.socket], None],
) -> AsyncIterator[Sandbox]:
    """Start a sandbox. `serve` gets a socket for each of `ports`, listening on the sandbox's own loopback."""
    # Root keeps its capabilities unless told otherwise, and would regain some in a namespace of its own.
    unprivileged = ["--cap-drop", "ALL", *(["--disable-userns"] if os.geteuid() == 0 else [])]
    argv = [program, "--unshare-all", "--unshare-user", "--as-pid-1", *unprivileged, *mounts, "--chdir", "/"]
    argv += ["--", sys.executable, "-I", "-S", str(_SANDBOX_INIT), *map(str, ports)]
    env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    control, far_end = trio.socket.socketpair(type=socket.SOCK_SEQPACKET)
    with control, far_end:
        async with supervisor.start(argv, env=env, cwd=Path("/"), pass_fds=[far_end.fileno()]) as bubblewrap:
            far_end.close()
            bubblewrap.launchers = 2  # itself and the sandbox's first process
            if not await _becomes_ready(control, serve):
                await bubblewrap.kill()
                stderr = b"".join([chunk async for chunk in bubblewrap.stderr]).decode(errors="replace")
                raise _lost(stderr.strip()[-1000:].rstrip(".") or "bubblewrap did not start it")
            yield Sandbox(bubblewrap, control)


async def _becomes_ready(control: trio.socket.SocketType, serve: Callable[[socket.socket], None]) -> bool:
    with trio.move_on_after(_PATIENCE):
        while True:
            word, rights, _, _ = await control.recvmsg(64, socket.CMSG_SPACE(4), socket.MSG_CMSG_CLOEXEC)
            if word != b"port" or not rights:
                return word == b"ready"
            serve(socket.socket(fileno=int.from_bytes(rights[0][2], sys.byteorder)))
    return False
