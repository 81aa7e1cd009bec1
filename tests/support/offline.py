"""Run a command in a network namespace that holds only loopback."""

import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys

_SET_INTERFACE_FLAGS = 0x8914
_UP = 0x1

PREFIX = ["unshare", "--map-root-user", "--net", sys.executable, "-I", __file__]


@functools.cache
def obstacle():
    """Why this machine cannot make such a namespace, or None if it can."""
    try:
        attempt = subprocess.run([*PREFIX, "true"], capture_output=True, text=True)
    except FileNotFoundError:
        return "unshare is not installed"
    return f"unshare failed: {attempt.stderr.strip()}" if attempt.returncode else None


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execvp(sys.argv[1], sys.argv[1:])
