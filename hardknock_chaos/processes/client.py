"""Commands whose whole process tree dies with them, and with the orchestrator.

This is the Trio side. `supervisor.py` describes the processes that do the work, and the protocol."""

import array
import errno
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import trio
from trio.lowlevel import FdStream

from hardknock_chaos.errors import HarnessError
from hardknock_chaos.processes import reaping
from hardknock_chaos.processes.bounded import BoundedBytes

TRACKS_DESCENDANTS: bool = reaping.can_adopt_orphans()
OUTPUT_LIMIT = 64 * 1024
_ANSWER_SECONDS = 2 * reaping.PATIENCE_SECONDS
_LARGEST_PIPE = 1024 * 1024
_LIMITS_FIX = "Run fewer trials at once, or raise the limits on files and processes (ulimit -n, ulimit -u)."


@dataclass(frozen=True)
class Finished:
    """A command that has ended. `exit_code` is None if it timed out."""

    exit_code: int | None
    stdout: str
    stderr: str


def _supervisor_lost() -> HarnessError:
    return HarnessError(
        "The process supervisor died, stopped answering or ran out of open files.",
        "Check that nothing kills Python processes (an agent, or a lack of memory) and that `ulimit -n` "
        "is not very low, then run again.",
    )


def _cannot_start(reason: object) -> HarnessError:
    return HarnessError(f"Could not start a process: {reason}.", _LIMITS_FIX)


class Replies:
    """The lines that the supervisor, or a sandbox's first process, writes on one channel."""

    def __init__(self, channel: trio.socket.SocketType) -> None:
        self.channel = channel
        self._pending = b""

    async def next(self) -> str:
        """The next line, or empty once the channel has ended."""
        with suppress(OSError, trio.ClosedResourceError):
            while b"\n" not in self._pending and (chunk := await self.channel.recv(4096)):
                self._pending += chunk
        line, _, self._pending = self._pending.partition(b"\n")
        return line.decode()


class Process:
    """A running command. Its descendants live on after it, until `kill`."""

    def __init__(
        self, channel: trio.socket.SocketType, stdin: FdStream | None, stdout: FdStream, stderr: FdStream
    ) -> None:
        self.pid = 0
        self.reaper = 0
        """The pid of its parent, which adopts all that it leaves behind."""
        self.launchers = 0
        """How many generations, from the command down, only start what is really to run."""
        self.stdin = stdin
        self.stdout = stdout
        self.stderr = stderr
        self.returncode: int | None = None
        self._channel = channel
        self._failure: HarnessError | None = None
        self._was_started = False
        """True even if the command killed its reaper before the pid was reported."""
        self._started = trio.Event()
        self._exited = trio.Event()
        self._over = trio.Event()

    async def wait(self) -> int:
        """The command's own exit code, or -N for signal N."""
        await self._exited.wait()
        if self.returncode is None:
            raise self._failure or _supervisor_lost()
        return self.returncode

    async def signal(self, number: int) -> bool:
        """Signal the command's process group, and return whether the group still existed."""
        await trio.lowlevel.checkpoint()
        if self.pid and not self._over.is_set() and not self._pid_was_reused():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
                return True
        return False

    async def kill(self) -> None:
        """Kill the whole tree and wait until it is gone, even if cancelled. Output stays readable."""
        await self._end()
        if self._failure:
            raise self._failure

    async def _end(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        with trio.move_on_after(_ANSWER_SECONDS, shield=True):
            await self._over.wait()
        if not self._over.is_set():
            self._failure = _supervisor_lost()

    def _pid_was_reused(self) -> bool:
        if self.returncode is None:
            return False
        try:
            os.getpgid(self.pid)
        except ProcessLookupError:
            return False
        return True

    async def _listen(self, running: "list[Process]") -> None:
        replies = Replies(self._channel)
        try:
            while line := await replies.next():
                if self._handle_report(line):
                    return
            self._failure = self._failure or _supervisor_lost()
        finally:
            if self._was_started and self.returncode is None:
                # The command's reaper was killed, and the exit code is lost.
                if self.pid and (self._failure or not TRACKS_DESCENDANTS):
                    reaping.kill_group(self.pid)
                if not self._failure:
                    self.returncode = -signal.SIGKILL.value
            for event in (self._started, self._exited, self._over):
                event.set()
            running.remove(self)

    def _handle_report(self, line: str) -> bool:
        """Apply one line from the supervisor, and return whether it was the last."""
        word, _, detail = line.partition(" ")
        if word == "spawning":
            self._was_started = True
        elif word == "started":
            self._was_started = True
            self.pid, self.reaper = map(int, detail.split())
            self._started.set()
        elif word == "exited":
            self.returncode = int(detail)
            self._exited.set()
        elif word == "failed":
            self._was_started, self._failure = False, _cannot_start(detail)
            self._started.set()
        elif word == "stuck":
            self._failure = HarnessError(
                f"Process {self.pid}, or one that it started, could not be killed.",
                "It may run as another user (sudo) or wait on a dead disk. Find it with `ps` and end it.",
            )
        return word in ("gone", "stuck")


class Supervisor:
    """The client of the process that starts commands. Get one from `open_supervisor`."""

    def __init__(self, lifeline: trio.socket.SocketType, folder_in_memory: Path) -> None:
        self.folder_in_memory = folder_in_memory
        """For files that must be on no disk. Whoever needs it makes it, and the supervisor deletes it."""
        self.running: list[Process] = []
        """The commands that this client has asked for, until their trees are gone."""
        self._lifeline = lifeline
        self._sending = trio.Lock()

    def tracking(self) -> "Supervisor":
        """Another client of the same process, with a `running` of its own."""
        (client := copy(self)).running = []
        return client

    @asynccontextmanager
    async def start(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        stdin: bool = False,
        pass_fds: Sequence[int] = (),
    ) -> AsyncIterator[Process]:
        """Start a command; leaving the block kills its whole tree and closes its streams.

        `pass_fds` become its descriptors 3, 4 and so on. As in a shell, a program that cannot be started
        exits with 127 (not found) or 126, and says why on its stderr.
        """
        request = encode_request(argv, env, cwd)
        with ExitStack() as ours, ExitStack() as theirs:
            try:
                channel, far_end = open_channel(ours)
                theirs.enter_context(far_end)
                typed, fd0 = open_pipe(ours, theirs, we_write=True) if stdin else (None, open_null(theirs))
                (stdout, fd1), (stderr, fd2) = open_pipe(ours, theirs), open_pipe(ours, theirs)
            except OSError as error:
                raise _cannot_start(error.strerror) from error
            self.running.append(process := Process(channel, typed, stdout, stderr))
            # A nursery here would wrap the caller's exceptions in a group.
            trio.lowlevel.spawn_system_task(process._listen, self.running, context=copy_context())
            try:
                with trio.move_on_after(_ANSWER_SECONDS):
                    with far_end:
                        async with self._sending:
                            await send_descriptors(self._lifeline, [far_end.fileno()])
                    await send_descriptors(channel, [fd0, fd1, fd2, *pass_fds], request)
                    await process._started.wait()
                theirs.close()
                if not process.pid and process.returncode is None:
                    raise process._failure or _supervisor_lost()
                yield process
            finally:
                theirs.close()
                await (process.kill() if process.pid else process._end())

    async def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: Path,
        timeout: float,
        pass_fds: Sequence[int] = (),
    ) -> Finished:
        """Run a command until it exits or times out, kill its tree, and return its bounded output."""
        stdout, stderr = BoundedBytes(OUTPUT_LIMIT), BoundedBytes(OUTPUT_LIMIT)
        async with self.start(argv, env=env, cwd=cwd, pass_fds=pass_fds) as process:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(collect, process.stdout, stdout)
                nursery.start_soon(collect, process.stderr, stderr)
                with trio.move_on_after(timeout):
                    await process._exited.wait()
                nursery.cancel_scope.cancel()
            exit_code = process.returncode
            await process.kill()
            # Take what is there without waiting for the end: a process outside the tree may hold the pipe.
            for stream, output in ((process.stdout, stdout), (process.stderr, stderr)):
                with suppress(BlockingIOError):
                    output.add(os.read(stream.fileno(), _LARGEST_PIPE))
        return Finished(exit_code, *(output.value().decode(errors="replace") for output in (stdout, stderr)))


@asynccontextmanager
async def open_supervisor(remove_on_exit: Sequence[Path] = ()) -> AsyncIterator[Supervisor]:
    """A supervisor, which kills every command and deletes the folders when the block or this process ends."""
    in_memory = Path(f"/dev/shm/hardknock-{os.urandom(12).hex()}")
    folders = [*(folder.absolute() for folder in remove_on_exit), in_memory]
    try:
        lifeline, server = await _start_server(folders)
    except OSError as error:
        raise _cannot_start(error.strerror) from error
    try:
        yield Supervisor(lifeline, in_memory)
    finally:
        with lifeline, suppress(OSError):
            lifeline.shutdown(socket.SHUT_WR)
        server.send_signal(signal.SIGCONT)
        with trio.CancelScope(shield=True):
            if await server.wait() != 0:
                for folder in folders:
                    await trio.to_thread.run_sync(reaping.remove_folder, folder)


async def _start_server(folders: Sequence[Path]) -> tuple[trio.socket.SocketType, trio.Process]:
    script = Path(__file__).with_name("supervisor.py")
    near_end, far_end = socket.socketpair()
    with near_end, far_end, trio.CancelScope(shield=True):
        server = await trio.lowlevel.open_process(
            [sys.executable, "-I", "-S", script, "tree" if TRACKS_DESCENDANTS else "group", *folders],
            stdin=far_end.fileno(),
            stdout=subprocess.DEVNULL,
            cwd="/",
            # Commands can read their parent's environment, so it holds only what Python may need to load.
            env={name: value for name, value in os.environ.items() if name.endswith("LD_LIBRARY_PATH")},
            start_new_session=True,
        )
        lifeline = trio.socket.socket(fileno=near_end.detach())
    return lifeline, server


def encode_request(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> bytes:
    variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
    return marshal.dumps(([os.fsencode(item) for item in argv], variables, os.fsencode(cwd.absolute())))


def open_channel(ours: ExitStack) -> tuple[trio.socket.SocketType, socket.socket]:
    """Our end of a new channel, and the far end. That must block, unlike those of Trio's own pairs."""
    near_end, far_end = socket.socketpair()
    return ours.enter_context(trio.socket.from_stdlib_socket(near_end)), far_end


def open_pipe(ours: ExitStack, theirs: ExitStack, *, we_write: bool = False) -> tuple[FdStream, int]:
    """Our end of a new pipe, and the command's. Each is closed with its stack."""
    reader, writer = os.pipe()
    near_end, far_end = (writer, reader) if we_write else (reader, writer)
    theirs.callback(os.close, far_end)
    return ours.enter_context(closing(FdStream(near_end))), far_end


def open_null(stack: ExitStack) -> int:
    return stack.enter_context(Path(os.devnull).open("rb", buffering=0)).fileno()


async def send_descriptors(sock: trio.socket.SocketType, fds: Sequence[int], payload: bytes = b"") -> None:
    try:
        await sock.sendmsg([b"+"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))])
        rest = memoryview(payload)
        while rest:
            rest = rest[await sock.send(rest) :]
    except OSError as error:
        if isinstance(error, ConnectionError) or error.errno == errno.ENOTCONN or sock.fileno() < 0:
            raise _supervisor_lost() from error
        raise _cannot_start(error.strerror) from error


async def collect(stream: FdStream, output: BoundedBytes) -> None:
    async for chunk in stream:
        output.add(chunk)
