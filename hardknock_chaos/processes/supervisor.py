"""The server that starts commands for `client.py`: `python -I -S supervisor.py tree|group [FOLDER...]`.

    orchestrator -- lifeline --> server --fork--> reaper --spawn--> command
                 <----------- one channel per command ---'

A reaper runs one command at a time, and kills all that the command leaves behind. It then serves the next,
since forking Python costs more than most short commands do.

Standard input is the lifeline, a Unix socket. Each byte on it carries a channel, which the server hands to
a reaper. When the lifeline ends, for any reason, every command is killed and the folders are deleted.

On a channel the orchestrator sends one byte carrying the command's descriptors, then the marshalled
(argv, env, cwd), and ends the stream to have the tree killed. The replies are lines: perhaps `spawning`, then
`started PID REAPER` or `failed REASON`, `exited CODE`, and last `gone` or `stuck`. If a reaper is killed, the
server kills its tree and sends the last line.
"""

import _signal  # type: ignore[import-not-found]
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import warnings  # noqa: F401  (os.execvpe would import it afresh in every child)
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING or __package__:
    from hardknock_chaos.processes import reaping
else:
    sys.path.append(str(Path(__file__).parent))
    import reaping

MAX_DESCRIPTORS = 253  # what Linux lets one message carry
Request = tuple[list[bytes], dict[bytes, bytes], bytes]
_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_NOT_DEFAULT = {signal.SIGCHLD, *(each for each in _CATCHABLE if signal.getsignal(each) != signal.SIG_DFL)}


def report(channel: socket.socket, line: str) -> None:
    with suppress(OSError):  # the orchestrator may be dead
        channel.sendall(line.encode(errors="replace") + b"\n")


class EventWaiter:
    """A wait for a socket to become readable or for a child to change state."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source.fileno()
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        self._poll = select.poll()
        self._poll.register(self._source, select.POLLIN)
        self._poll.register(self._woken, select.POLLIN)

    def wait(self) -> bool:
        """Block until either happens, and return whether the socket is readable."""
        ready = dict(self._poll.poll())
        if self._woken in ready:
            os.read(self._woken, 4096)
        return self._source in ready

    def ignore_socket(self) -> None:
        self._poll.unregister(self._source)

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        os.close(self._woken)
        os.close(self._waker)


def changed_children(options: int = 0) -> list[tuple[int, int]]:
    """The pid and wait status of each child that has changed state."""
    changed = []
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG | options))[0]:
            changed.append(child)
    return changed


def _exec_command(channel: socket.socket, request: Request, fds: list[int]) -> NoReturn:
    """In a forked child, become the command, or say on its stderr why that cannot be done."""
    argv, env, cwd = request
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in _NOT_DEFAULT:
            signal.signal(number, signal.SIG_DFL)
    except OSError as error:
        report(channel, f"failed {error}")
        os._exit(126)
    # The child reports its own pid, because the command could kill the parent before the parent did.
    report(channel, f"started {os.getpid()} {os.getppid()}")
    subject, code = b"cannot enter " + cwd, 126
    try:
        for target, fd in enumerate(fds):
            os.dup2(fd, target)
        os.chdir(cwd)
        subject = argv[0] if argv else b"the command"
        # The wrapper in `signal` would take longer to name the signals of the old mask than exec takes.
        _signal.pthread_sigmask(signal.SIG_SETMASK, ())
        try:
            os.execvpe(subject, argv, env)
        except (FileNotFoundError, NotADirectoryError):
            reason, code = "command not found", 127
    except OSError as error:
        reason = str(error.strerror)
    except ValueError as error:
        reason = str(error)
    os.write(2, b"%s: %s\n" % (subject[:1000].replace(b"\n", b"\\n"), reason.encode()))
    os._exit(code)


def _spawn_command(channel: socket.socket, request: Request, fds: list[int]) -> int:
    """Start the command without copying this process, which is several times cheaper than a fork."""
    argv, env, cwd = request
    os.chdir(cwd)
    try:
        folders = [b""] if b"/" in argv[0] else map(os.fsencode, os.get_exec_path(env))  # type: ignore[arg-type]
        candidates = (os.path.join(folder, argv[0]) for folder in folders)  # noqa: PTH118
        program = next(each for each in candidates if os.access(each, os.X_OK))
        # The command could kill this process before it reports the pid.
        report(channel, "spawning")
        placed = [(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in enumerate(fds)]
        pid = os.posix_spawn(
            program, argv, env, file_actions=placed, setsid=True, setsigmask=(), setsigdef=_NOT_DEFAULT
        )
        report(channel, f"started {pid} {os.getpid()}")
        return pid
    finally:
        os.chdir("/")


def start_command(channel: socket.socket, *, may_spawn: bool = False) -> int:
    """Read a request from the channel, start its command, and return the pid.

    `may_spawn` is only for a caller whose own parent can kill the command without knowing its pid."""
    _, received, flags, _ = socket.recv_fds(channel, 1, MAX_DESCRIPTORS)
    with ExitStack() as opened:
        for fd in received:
            opened.callback(os.close, fd)
            os.set_inheritable(fd, False)
        if flags & socket.MSG_CTRUNC:
            raise OSError("too many open files")
        fds = []
        for fd in received:  # Copies above the targets, so that placing one cannot overwrite another.
            fds.append(fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(received)))
            opened.callback(os.close, fds[-1])
        with channel.makefile("rb") as stream:
            request = marshal.load(stream)
        if may_spawn:
            # After any failure, a forked child tries again and can say what is wrong.
            with suppress(OSError, ValueError, IndexError, StopIteration):
                return _spawn_command(channel, request, fds)
        if (pid := os.fork()) == 0:
            try:
                _exec_command(channel, request, fds)
            finally:
                os._exit(126)
        return pid


def _supervise(channel: socket.socket, whole_tree: bool) -> bool:
    """Start one command, report its end, and kill its tree when the channel ends. False if some survive."""
    with ExitStack() as stack:
        try:
            if whole_tree:
                reaping.adopt_orphans()
            waiter = stack.enter_context(closing(EventWaiter(channel)))
            pid = start_command(channel, may_spawn=whole_tree)
        except (OSError, EOFError) as error:
            report(channel, f"failed {error}\ngone")
            return True
        running = True
        while not waiter.wait():
            for child, status in changed_children():
                if running and child == pid:
                    running = False
                    report(channel, f"exited {os.waitstatus_to_exitcode(status)}")
    statuses: dict[int, int] = {}
    gone = True
    if whole_tree:
        gone = reaping.kill_descendants(statuses)
    else:
        if running:
            os.kill(pid, signal.SIGKILL)  # it may not have its own group yet
        reaping.kill_group(pid)
        if running:
            statuses[pid] = os.waitpid(pid, 0)[1]
    if running and pid in statuses:
        report(channel, f"exited {os.waitstatus_to_exitcode(statuses[pid])}")
    report(channel, "gone" if gone else "stuck")
    return gone


def _receive_channel(source: socket.socket) -> tuple[bool, socket.socket | None]:
    """Whether `source` is still open, and the channel that came on it, unless descriptors have run out."""
    try:
        byte, fds, _, _ = socket.recv_fds(source, 1, 1)
    except OSError:
        return False, None
    for fd in fds:
        os.set_inheritable(fd, False)
    return bool(byte), socket.socket(fileno=fds[0]) if fds else None


class _Server:
    """Hands each channel to an idle reaper or a new one, and cleans up after a reaper that is killed."""

    def __init__(self, lifeline: socket.socket, whole_tree: bool) -> None:
        self._lifeline = lifeline
        self._whole_tree = whole_tree
        self._waiter = EventWaiter(lifeline)
        self._reapers: dict[int, tuple[socket.socket, socket.socket]] = {}
        """By pid, the socket on which a reaper takes channels and says that it is idle, and its last one."""

    def serve(self) -> None:
        """Return once the lifeline has ended and every command is dead."""
        is_open = True
        while is_open:
            is_readable = self._waiter.wait()
            self._collect_dead_reapers()
            if is_readable:
                is_open, channel = _receive_channel(self._lifeline)
                if channel and not self._reuse_reaper(channel):
                    self._fork_reaper(channel)
        self._waiter.ignore_socket()
        for inbox, channel in self._reapers.values():
            inbox.close()
            with suppress(OSError):
                channel.shutdown(socket.SHUT_RD)  # its reaper now reads the end of the stream
        self._collect_dead_reapers()
        while self._reapers:
            self._waiter.wait()
            self._collect_dead_reapers()

    def _reuse_reaper(self, channel: socket.socket) -> bool:
        for pid, (inbox, previous) in self._reapers.items():
            with suppress(OSError):  # It is busy, or has just died.
                if inbox.recv(1, socket.MSG_DONTWAIT):
                    socket.send_fds(inbox, [b"+"], [channel.fileno()])
                    previous.close()
                    self._reapers[pid] = (inbox, channel)
                    return True
        return False

    def _fork_reaper(self, channel: socket.socket) -> None:
        try:
            inbox, far_end = socket.socketpair()
            pid = os.fork()
        except OSError as error:
            report(channel, f"failed {error}\ngone")
            channel.close()
            return
        if pid:
            far_end.close()
            self._reapers[pid] = (inbox, channel)
            return
        try:
            self._waiter.close()
            for inherited in (self._lifeline, inbox, *chain(*self._reapers.values())):
                inherited.close()
            _run_reaper(far_end, channel, self._whole_tree)
            os._exit(0)
        finally:
            os._exit(1)

    def _collect_dead_reapers(self) -> None:
        for pid, status in changed_children(os.WUNTRACED):
            if pid not in self._reapers:
                continue
            if os.WIFSTOPPED(status):
                os.kill(pid, signal.SIGKILL)  # a stopped reaper would never kill its tree
                continue
            inbox, channel = self._reapers.pop(pid)
            with inbox, channel:
                if status != 0:
                    gone = not self._whole_tree or reaping.kill_descendants({}, spare=self._reapers)
                    report(channel, "gone" if gone else "stuck")


def _inheritance() -> list[object]:
    """What a command can change in its parent, as `renice $PPID` does, and the next would inherit."""
    settings: list[object] = [os.getpriority(os.PRIO_PROCESS, 0)]
    if sys.platform == "linux":
        settings += [os.sched_getaffinity(0), os.sched_getscheduler(0)]
        with suppress(OSError):
            settings += [Path("/proc/self", name).read_bytes() for name in ("limits", "oom_score_adj")]
    return settings


def _run_reaper(inbox: socket.socket, channel: socket.socket | None, whole_tree: bool) -> None:
    """Serve one channel after another, until the server ends or a command leaves something to the next."""
    at_first = _inheritance()
    while channel and _supervise(channel, whole_tree) and _inheritance() == at_first:
        channel.close()
        with suppress(OSError):
            inbox.send(b"+")
        _, channel = _receive_channel(inbox)


def main(mode: str, *folders: str) -> None:
    # Only the lifeline ends the server and its reapers, not a signal meant for every Python process.
    signal.pthread_sigmask(signal.SIG_SETMASK, _CATCHABLE - {signal.SIGCHLD})
    lifeline = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    if mode == "tree":
        reaping.adopt_orphans()
    _Server(lifeline, whole_tree=mode == "tree").serve()
    for folder in folders:
        reaping.remove_folder(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
