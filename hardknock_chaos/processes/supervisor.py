"""The fork-server behind `processes.py`: `python -I -S supervisor.py tree|group [FOLDER...]`.

    orchestrator -- lifeline --> server --fork--> keeper --fork--> command
                 <----------- one channel per command ---'

Standard input is the lifeline, a Unix socket. Each byte on it carries a channel, for which the server
forks a keeper. Its end, however it comes, ends every command and then deletes the folders.

On a channel the orchestrator sends one byte carrying the command's descriptors, then the marshalled
(argv, env, cwd), and ends the stream to have the tree killed. The replies are lines: `started PID` or
`failed REASON`, `exited CODE`, and last `gone` or `stuck`. The server speaks for a keeper that was killed.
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
from contextlib import suppress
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
    """Waits for a socket to become readable or for a child to change state."""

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
        """Whether the socket is readable."""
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
    """The pid and wait status of each child that has news."""
    changed = []
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG | options))[0]:
            changed.append(child)
    return changed


def become_command(channel: socket.socket, request: Request, fds: list[int]) -> NoReturn:
    argv, env, cwd = request
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        for number in _NOT_DEFAULT:
            signal.signal(number, signal.SIG_DFL)
        # Copies above the targets, so that placing one cannot overwrite another.
        copies = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, len(fds)) for fd in fds]
    except OSError as error:
        report(channel, f"failed {error}")
        os._exit(126)
    # Said here, not by the keeper, which the command could kill before it had spoken.
    report(channel, f"started {os.getpid()}")
    subject, code = b"cannot enter " + cwd, 126
    try:
        for target, fd in enumerate(copies):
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


def start_command(channel: socket.socket) -> int:
    _, fds, flags, _ = socket.recv_fds(channel, 1, MAX_DESCRIPTORS)
    try:
        if flags & socket.MSG_CTRUNC:
            raise OSError("too many open files")
        for fd in fds:
            os.set_inheritable(fd, False)
        with channel.makefile("rb") as stream:
            request = marshal.load(stream)
        if (pid := os.fork()) == 0:
            try:
                become_command(channel, request, fds)
            finally:
                os._exit(126)
        return pid
    finally:
        for fd in fds:
            os.close(fd)


def keep(channel: socket.socket, whole_tree: bool) -> None:
    """The life of a keeper: start one command, report its end, and kill its tree when the channel ends."""
    try:
        if whole_tree:
            reaping.adopt_orphans()
        watch = EventWaiter(channel)
        pid = start_command(channel)
    except (OSError, EOFError) as error:
        report(channel, f"failed {error}\ngone")
        return
    running = True
    while not watch.wait():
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


class Server:
    def __init__(self, lifeline: socket.socket, whole_tree: bool) -> None:
        self._lifeline = lifeline
        self._whole_tree = whole_tree
        self._watch = EventWaiter(lifeline)
        self._keepers: dict[int, socket.socket] = {}

    def serve(self) -> None:
        """Return once the lifeline has ended and every command is dead."""
        while not self._watch.wait() or self._accept():
            self._bury_keepers()
        self._watch.ignore_socket()
        for channel in self._keepers.values():
            with suppress(OSError):
                channel.shutdown(socket.SHUT_RD)  # its keeper now reads the end of the stream
        self._bury_keepers()
        while self._keepers:
            self._watch.wait()
            self._bury_keepers()

    def _accept(self) -> bool:
        """Whether the lifeline still holds."""
        try:
            byte, fds, _, _ = socket.recv_fds(self._lifeline, 1, 1)
        except OSError:
            return False
        for fd in fds:
            os.set_inheritable(fd, False)
            self._fork_keeper(socket.socket(fileno=fd))
        return bool(byte)

    def _fork_keeper(self, channel: socket.socket) -> None:
        try:
            pid = os.fork()
        except OSError as error:
            report(channel, f"failed {error}\ngone")
            channel.close()
            return
        if pid:
            self._keepers[pid] = channel
            return
        try:
            self._watch.close()
            for inherited in (self._lifeline, *self._keepers.values()):
                inherited.close()
            keep(channel, self._whole_tree)
            os._exit(0)
        finally:
            os._exit(1)

    def _bury_keepers(self) -> None:
        for pid, status in changed_children(os.WUNTRACED):
            if pid not in self._keepers:
                continue
            if os.WIFSTOPPED(status):
                os.kill(pid, signal.SIGKILL)  # a stopped keeper would never kill its tree
                continue
            with self._keepers.pop(pid) as channel:
                if status != 0:
                    gone = not self._whole_tree or reaping.kill_descendants({}, spare=self._keepers)
                    report(channel, "gone" if gone else "stuck")


def main(mode: str, *folders: str) -> None:
    # Only the lifeline ends the server and its keepers, not a signal meant for every Python process.
    signal.pthread_sigmask(signal.SIG_SETMASK, _CATCHABLE - {signal.SIGCHLD})
    lifeline = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    if mode == "tree":
        reaping.adopt_orphans()
    Server(lifeline, whole_tree=mode == "tree").serve()
    for folder in folders:
        reaping.remove_folder(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
