"""Runs a command whose connections wait for the harness: `python connect_filter.py SOCKET SCOPE COMMAND...`.

It installs a seccomp filter, which the command and all its descendants inherit, sends the filter's descriptor
to the Unix socket SOCKET, and becomes the command. `connect_watch.py` is the other end. SCOPE is `connect`,
or `all` to cover the other ways of sending to an address too.
"""

import ctypes
import errno
import os
import signal
import socket
import struct
import sys

MACHINES = {
    "x86_64": (0xC000003E, {"seccomp": 317, "connect": 42, "sendto": 44, "sendmsg": 46, "sendmmsg": 307}),
    "aarch64": (0xC00000B7, {"seccomp": 277, "connect": 203, "sendto": 206, "sendmsg": 211, "sendmmsg": 269}),
}
"""The audit architecture, and the numbers of the system calls."""
_IO_URING_SETUP = 425
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NOTIFY, _ALLOW, _ABSENT = 0x7FC00000, 0x7FFF0000, 0x50000 | errno.ENOSYS
_NUMBER, _ARCHITECTURE, _THIRD_ARGUMENT, _SIXTH_ARGUMENT = 0, 4, 32, 56
_SET_MODE_FILTER, _NO_SPECULATION_PENALTY, _NEW_LISTENER, _IGNORE_SIGNALS = 1, 4, 8, 32
_PR_SET_NO_NEW_PRIVS = 38
_OWN_MESSAGE = 0x804
"""MSG_CONFIRM and MSG_DONTROUTE. They mark the one message that is sent before anybody can answer."""

Step = tuple[int, int, int, int]


def _if_equal(value: int, *steps: Step) -> list[Step]:
    return [(_JUMP_IF_EQUAL, 0, len(steps), value), *steps]


def _notify_unless(argument: int, value: int) -> list[Step]:
    return [(_LOAD, 0, 0, argument), *_if_equal(value, (_RETURN, 0, 0, _ALLOW)), (_RETURN, 0, 0, _NOTIFY)]


def _steps(architecture: int, calls: dict[str, int], *, covers_all: bool) -> list[Step]:
    notify, allow, absent = ((_RETURN, 0, 0, each) for each in (_NOTIFY, _ALLOW, _ABSENT))
    native = [(_LOAD, 0, 0, _NUMBER), *_if_equal(calls["connect"], notify)]
    if covers_all:
        native += _if_equal(calls["sendto"], *_notify_unless(_SIXTH_ARGUMENT, 0))  # the address's length
        native += _if_equal(calls["sendmsg"], *_notify_unless(_THIRD_ARGUMENT, _OWN_MESSAGE))
        native += _if_equal(calls["sendmmsg"], notify)
        native += _if_equal(_IO_URING_SETUP, absent)  # A ring connects with no system call.
    foreign = absent if covers_all else allow
    return [(_LOAD, 0, 0, _ARCHITECTURE), *_if_equal(architecture, *native, allow), foreign]


def install_filter(*, covers_all: bool) -> int:
    """Returns the descriptor from which the filtered calls are read."""
    if os.uname().machine not in MACHINES:
        raise OSError("it takes Linux on x86-64 or arm64")
    architecture, calls = MACHINES[os.uname().machine]
    steps = _steps(architecture, calls, covers_all=covers_all)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc, flags = ctypes.CDLL(None, use_errno=True), _NEW_LISTENER | _NO_SPECULATION_PENALTY
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    for each in (flags | _IGNORE_SIGNALS, flags):  # The first takes Linux 5.19.
        arguments = map(ctypes.c_long, (calls["seccomp"], _SET_MODE_FILTER, each))
        if (listener := libc.syscall(*arguments, program)) >= 0:
            return int(listener)
    raise OSError(os.strerror(ctypes.get_errno()))


def main(path: str, scope: str, *argv: str) -> None:
    folder, name = os.path.split(path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as harness:
        harness.connect(f"/proc/self/fd/{os.open(folder, os.O_PATH)}/{name}")  # An address is short.
        try:
            listener = struct.pack("i", install_filter(covers_all=scope == "all"))
            harness.sendmsg([b"ready"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, listener)], _OWN_MESSAGE)
        except OSError as error:
            harness.send(str(error).encode())
            sys.exit(126)
    # Undo what Python's own start has changed: two signals, and perhaps LC_CTYPE.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as original:  # noqa: PTH123 - pathlib is slow to import
        env = dict(entry.partition(b"=")[::2] for entry in original.read().split(b"\0") if entry)
    try:
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror}\n"))
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    main(*sys.argv[1:])
