"""Process 1 of a sandbox: `python -I -S sandbox_init.py [PORT...]`. Descriptor 3 is its control socket.

bubblewrap reports death by signal as an exit code, and its own failures too, so this process starts the
commands itself. They can neither signal process 1 nor, since it is not dumpable, take its descriptors.

It first sends a listening socket for each port, then `ready`. Each request carries a channel for the reply:
`start` (the channel is then as in supervisor.py), `signal GROUP NUMBER` or `probe PORT`.
"""

import ctypes
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or __package__:
    from hardknock_chaos.processes import supervisor
else:
    sys.path.append(str(Path(__file__).parents[1]))
    import supervisor

_LOOPBACK = "127.0.0.1"
_PR_SET_DUMPABLE = 4


def handle_request(request: bytes, channel: socket.socket, running: dict[int, socket.socket]) -> None:
    word, *numbers = request.split()
    with channel:
        if word == b"start":
            try:
                running[supervisor.start_command(channel)] = channel.dup()
            except (OSError, EOFError) as error:
                supervisor.report(channel, f"failed {error}")
        elif word == b"signal":
            with suppress(ProcessLookupError):
                os.killpg(int(numbers[0]), int(numbers[1]))
                supervisor.report(channel, "sent")
        else:
            with socket.socket() as probe:
                probe.settimeout(1)
                refused = probe.connect_ex((_LOOPBACK, int(numbers[0])))
            supervisor.report(channel, "closed" if refused else "open")


def main(*ports: str) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0), 0, 0, 0) != 0:
        sys.exit("the kernel refused to shield the sandbox's first process")
    control = socket.socket(fileno=3)
    control.set_inheritable(False)
    for port in ports:
        with socket.create_server((_LOOPBACK, int(port)), backlog=1024) as listening:
            socket.send_fds(control, [b"port"], [listening.fileno()])
    waiter = supervisor.EventWaiter(control)
    running: dict[int, socket.socket] = {}
    control.send(b"ready")
    while True:
        if waiter.wait():
            request, fds, _, _ = socket.recv_fds(control, 64, 1)
            if not request:
                return
            os.set_inheritable(fds[0], False)
            handle_request(request, socket.socket(fileno=fds[0]), running)
        for pid, status in supervisor.changed_children():
            if pid in running:
                with running.pop(pid) as channel:
                    supervisor.report(channel, f"exited {os.waitstatus_to_exitcode(status)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
