"""The user's command, which has guard's own streams, terminal and signals."""

import os
import resource
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import trio

from hardknock_chaos.dojo.processes import encode_request
from hardknock_chaos.endings import as_a_shell_reports
from hardknock_chaos.gateway.recorder import Recorder
from hardknock_chaos.gateway.reflex_driver import ArmedReflex
from hardknock_chaos.gateway.transfer import STREAM_ERRORS
from hardknock_chaos.history import Exited
from hardknock_chaos.trial.agent import restart_after

_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_PASSED_ON = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH, signal.SIGCONT)
# Ctrl-C in a terminal that the command has taken over, and a reader that has seen enough.
_NO_ACCIDENTS = {code for each in (signal.SIGINT, signal.SIGPIPE) for code in (-each, 128 + each)}


class Command:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        self._request = encode_request(argv, env, Path())
        self._was_told_to_end = False

    async def run(self, recoveries: Sequence[ArmedReflex], recorder: Recorder) -> int:
        """Its exit code, or -N for signal N. By then every process that it started is dead."""
        heeded = [each for each in _PASSED_ON if signal.getsignal(each) != signal.SIG_IGN]  # as under nohup
        with trio.open_signal_receiver(*heeded) as signals:
            for restarts in count():
                exit_code = await self._run_once(signals)
                restart = restart_after(recoveries, Exited(exit_code=exit_code), restarts)
                if restart is None or self._was_told_to_end or exit_code in _NO_ACCIDENTS:
                    break
                recorder.add(restart)
        return exit_code

    async def _run_once(self, signals: AsyncIterator[int]) -> int:
        near_end, far_end = socket.socketpair()
        with near_end, far_end:
            far_end.set_inheritable(True)
            script = Path(__file__).with_name("keeper.py")
            reaper = await trio.lowlevel.open_process(
                [sys.executable, "-I", "-S", script, str(far_end.fileno())], close_fds=False
            )
            lifeline = trio.SocketStream(trio.socket.socket(fileno=near_end.detach()))
        said = b""
        try:
            async with lifeline, trio.open_nursery() as nursery:
                with suppress(*STREAM_ERRORS):
                    await lifeline.send_all(self._request)
                    said = bytes(await lifeline.receive_some())
                    nursery.start_soon(self._pass_on, signals, lifeline)
                    async for data in lifeline:
                        said += data
                nursery.cancel_scope.cancel()
        finally:
            with trio.CancelScope(shield=True):
                await reaper.wait()
        return int(said) if said.strip() else reaper.returncode or -signal.SIGKILL

    async def _pass_on(self, signals: AsyncIterator[int], lifeline: trio.SocketStream) -> None:
        async for number in signals:
            self._was_told_to_end |= number in _ENDING
            with suppress(*STREAM_ERRORS):
                await lifeline.send_all(bytes([number]))


def end_like(exit_code: int) -> int:
    """Dies of the signal that the command died of, since a shell stops its script only for that."""
    if exit_code >= 0:
        return exit_code
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(-exit_code, signal.SIG_DFL)
    os.kill(os.getpid(), -exit_code)
    return as_a_shell_reports(exit_code)
