"""Runs a command whose every `connect` waits for the harness: `python connect_filter.py SOCKET COMMAND...`.

It installs a seccomp filter, which the command and all its descendants inherit, sends the filter's descriptor
to the Unix socket SOCKET, and becomes the command. `connect_watch.py` is the other end.
"""

import ctypes
import os
import signal
import socket
import struct
import sys

# The audit architecture, and the numbers of seccomp and connect.
_MACHINES = {"x86_64": (0xC000003E, 317, 42), "aarch64": (0xC00000B7, 277, 203)}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NOTIFY, _ALLOW = 0x7FC00000, 0x7FFF0000
_SET_MODE_FILTER, _NO_SPECULATION_PENALTY, _NEW_LISTENER = 1, 4, 8
_PR_SET_NO_NEW_PRIVS = 38


def install_filter() -> int:
    """Returns the descriptor from which the filtered calls are read."""
    if os.uname().machine not in _MACHINES:
        raise OSError("it takes Linux on x86-64 or arm64")
    architecture, seccomp, connect = _MACHINES[os.uname().machine]
    steps = [
        (_LOAD, 0, 0, 4),
        (_JUMP_IF_EQUAL, 0, 3, architecture),
        (_LOAD, 0, 0, 0),
        (_JUMP_IF_EQUAL, 0, 1, connect),
        (_RETURN, 0, 0, _NOTIFY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc, flags = ctypes.CDLL(None, use_errno=True), _NEW_LISTENER | _NO_SPECULATION_PENALTY
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if (listener := libc.syscall(*map(ctypes.c_long, (seccomp, _SET_MODE_FILTER, flags)), program)) < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return int(listener)


def main(path: str, *argv: str) -> None:
    folder, name = os.path.split(path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as harness:
        harness.connect(f"/proc/self/fd/{os.open(folder, os.O_PATH)}/{name}")  # An address is short.
        try:
            socket.send_fds(harness, [b"ready"], [install_filter()])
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
