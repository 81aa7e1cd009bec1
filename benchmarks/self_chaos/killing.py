"""Aims a SIGKILL at a phase of a run, and tells from outside which one it hit."""

import fcntl
import os
import re
import signal
import struct
import subprocess
import time
from itertools import pairwise

from benchmarks.self_chaos.site import PATIENCE, Site

PHASES = ("start-up", "snapshot", "trials", "saving", "reports")
ANNOUNCED = re.compile(r"^\[.*?\] (t-\w+) ", re.MULTILINE)
_FLOCK = struct.Struct("hhqqi4x")
_WAL_WRITE_LOCK = 120


class Target:
    def __init__(self, site: Site, *options: str) -> None:
        self._site = site
        self._old_scratch = site.scratch()
        self._old_reports = self._reports_changed()
        self._process: subprocess.Popen[bytes] = site.start(*options)

    def time_phases(self) -> dict[str, float]:
        """Lets it finish. Saving comes in moments among the trials, so it is given their length."""
        marks = [time.monotonic()]
        for phase in ("snapshot", "trials", "reports"):
            self._reach(phase)
            marks.append(time.monotonic())
        while self._process.poll() is None and not self._site.printed("stdout"):
            time.sleep(0.005)
        start_up, snapshot, trials, reports = (b - a for a, b in pairwise([*marks, time.monotonic()]))
        if self._process.wait(PATIENCE):
            raise SystemExit(f"The undisturbed run failed:\n{self._site.printed('stderr')}")
        # Two kills of each run fall among its trials, and the second should still find some.
        return dict(zip(PHASES, (start_up, snapshot, trials / 2, trials / 2, reports), strict=True))

    def kill_in(self, aim: str, wait: float) -> str | None:
        """`wait` seconds after it begins. Returns the phase hit, or None if the command had answered."""
        try:
            self._reach("trials" if aim == "saving" else aim)
            deadline = time.monotonic() + wait
            while time.monotonic() < deadline and self._process.poll() is None and self._phase() != "reports":
                time.sleep(0.005)
            time.sleep(max(0, deadline - time.monotonic()) if aim == "reports" else 0)
            while True:
                if aim == "saving":
                    self._reach(aim)
                phase = self._freeze()
                if aim != "saving" or phase != "trials":
                    return phase
                self._process.send_signal(signal.SIGCONT)
        finally:
            self._process.kill()
            self._process.wait()

    def _freeze(self) -> str | None:
        """Stopped, it cannot move on between the look and the kill."""
        self._process.send_signal(signal.SIGSTOP)
        if self._process.returncode is not None:
            return None
        state = os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        is_stopped = state is not None and state.si_code == os.CLD_STOPPED
        return self._phase() if is_stopped and not self._site.printed("stdout") else None

    def _reach(self, aim: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while self._process.poll() is None and PHASES.index(self._phase()) < PHASES.index(aim):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The run hangs:\n{self._site.printed('stderr')}")
            time.sleep(0.0005 if aim == "saving" else 0.005)

    def _phase(self) -> str:
        if self._reports_changed() != self._old_reports:
            return "reports"
        if "Running " in self._site.printed("stderr"):
            return "saving" if self._is_writing() else "trials"
        return "snapshot" if self._site.scratch() - self._old_scratch else "start-up"

    def _reports_changed(self) -> int | None:
        return self._site.reports.stat().st_mtime_ns if self._site.reports.exists() else None

    def _is_writing(self) -> bool:
        """SQLite locks this byte for the length of a write transaction."""
        asked = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, _WAL_WRITE_LOCK, 1, 0)
        try:
            with (self._site.home / "evidence.db-shm").open("rb") as index:
                return bool(_FLOCK.unpack(fcntl.fcntl(index, fcntl.F_GETLK, asked))[0] != fcntl.F_UNLCK)
        except FileNotFoundError:
            return False
