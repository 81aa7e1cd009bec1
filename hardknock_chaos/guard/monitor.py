"""Runs the user's command for `command.py`: `python -I -S monitor.py LIFELINE`. Standard library only.

    guard --> reaper --fork--> monitor --fork--> command

The monitor and the command stay in guard's process group, so a terminal treats them as one job. The reaper
leaves it, so that it outlives a SIGKILL of the whole job.

LIFELINE is a socket. Guard sends the marshalled (argv, env, cwd), and then one byte for each signal it gets.
It receives one byte once the request is read, then the exit code, then SOME_LEFT if processes outlive the
command. Guard answers LEAVE_THEM unless it restarts the command. If the socket closes without that answer,
the command is killed, with every process that it did not detach.
"""

import errno
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING or __package__:
    from hardknock_chaos.processes import reaping
    from hardknock_chaos.processes.supervisor import EventWaiter, Request, changed_children, report
else:
    sys.path.append(str(Path(__file__).parents[1] / "processes"))
    import reaping
    from supervisor import EventWaiter, Request, changed_children, report

SOME_LEFT = b"+"
LEAVE_THEM = b"\0"  # no signal has this number


class DetachedProcesses:
    """The processes meant to outlive the job: in another session, or under a `nohup` of their own."""

    def __contains__(self, pid: object) -> bool:
        try:
            status = Path(f"/proc/{pid}/status").read_bytes()
            ignored = int(status.rpartition(b"\nSigIgn:")[2].split()[0], 16)
            is_elsewhere = os.getsid(int(str(pid))) != os.getsid(0)
        except OSError:
            return False
        is_under_nohup = bool(ignored >> (signal.SIGHUP - 1) & 1)
        return is_elsewhere or (is_under_nohup and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)


def has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def execute(argv: list[bytes], env: dict[bytes, bytes]) -> NoReturn:
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    os.execve("/bin/sh", [b"sh", b"-c", b'exec "$0" "$@"', *argv], env)  # a script with no `#!`


def become_command(request: Request, mask: set[int | signal.Signals]) -> NoReturn:
    argv, env, _ = request
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        execute(argv, env)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        reason, code = "command not found", 127
    except OSError as error:
        reason, code = str(error.strerror), 126
    os.write(2, b"guard: %s: %s\n" % (argv[0], reason.encode()))
    os._exit(code)


def discard(number: int) -> None:
    """Drop a pending signal. `sigwait` could hang, since SIGCONT and SIGTSTP each clear the other."""
    signal.signal(number, signal.signal(number, signal.SIG_IGN))


def reached_the_job(number: int) -> bool:
    """Whether a signal went to the whole group, as Ctrl-C does. If so, it is pending here, being blocked."""
    if number not in signal.sigpending():
        return False
    discard(number)
    return True


def supervise(lifeline: socket.socket, request: Request, guard: int, mask: set[int | signal.Signals]) -> None:
    watch = EventWaiter(lifeline)
    for early in signal.sigpending():  # too early for the command, so they must be passed on
        discard(early)
    if (pid := os.fork()) == 0:
        try:
            become_command(request, mask)
        finally:
            os._exit(126)
    while True:
        is_readable = watch.wait()
        for _, status in (changes := changed_children(os.WUNTRACED)):
            if not os.WIFSTOPPED(status):
                report(lifeline, str(os.waitstatus_to_exitcode(status)))
                return
            if os.WSTOPSIG(status) == signal.SIGTSTP and not reached_the_job(signal.SIGTSTP):
                # A quick `fg` also clears the sign of a Ctrl-Z, and then the command is running again.
                later = changed_children(os.WCONTINUED)
                changes += [each for each in later if not os.WIFCONTINUED(each[1])]
                if not later:  # it suspended itself, and the shell watches only guard
                    os.kill(guard, signal.SIGTSTP)
        if is_readable:
            numbers = b""
            with suppress(OSError):
                numbers = lifeline.recv(64)
            if not numbers:
                os.kill(pid, signal.SIGKILL)
                return
            for number in numbers:
                with suppress(ProcessLookupError, PermissionError):
                    if not reached_the_job(number) or os.getpgid(pid) != os.getpgrp():
                        os.kill(pid, number)


def main(descriptor: str) -> None:
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGCHLD})
    lifeline, guard, job = socket.socket(fileno=int(descriptor)), os.getppid(), os.getpgrp()
    lifeline.set_inheritable(False)
    with lifeline.makefile("rb") as stream:
        request = marshal.load(stream)
    lifeline.sendall(b" ")
    if adopts := reaping.can_adopt_orphans():
        reaping.adopt_orphans()
    if (monitor := os.fork()) == 0:
        try:
            supervise(lifeline, request, guard, mask)
        finally:
            os._exit(0)
    os.setpgid(0, 0)
    while os.wait()[0] != monitor:
        pass
    with suppress(OSError):
        if has_children():
            lifeline.sendall(SOME_LEFT)
        lifeline.shutdown(socket.SHUT_WR)
        while answer := lifeline.recv(64):
            if LEAVE_THEM in answer:
                return
    with suppress(OSError):
        os.setpgid(0, job)  # its own group is spared, and this one may hold the rest of a pipeline
    if adopts:
        reaping.kill_descendants({}, spare=DetachedProcesses())


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # guard died first
        main(*sys.argv[1:])
