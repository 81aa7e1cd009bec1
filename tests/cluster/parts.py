"""A real Dask cluster in a network namespace with only loopback, since Dask may probe for its own address."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.support import offline

BIN = Path(sys.executable).parent
_HIDING = 'mount -t tmpfs none "$0" && exec "$@"'


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Cluster:
    """Its workers see an empty folder in place of `hidden`, and each has a cache of its own."""

    def __init__(self, folder, hidden, scheme="tcp", env=None):
        self.folder, self.hidden, self.env = folder, hidden, env or {}
        self.address = f"{scheme}://127.0.0.1:8786"
        self._processes = []
        options = ["--host", "127.0.0.1", "--port", "8786", "--protocol", scheme]
        self.scheduler = self._start("scheduler", offline.PREFIX, ["scheduler", *options], {})
        self.inside = [
            "nsenter",
            f"--target={self.scheduler.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        self._await("scheduler", "Scheduler at")

    def add_workers(self, *names, threads=2, env=None, nanny=False):
        prefix = [*self.inside, "unshare", "--mount", "sh", "-c", _HIDING, self.hidden]
        options = ["--host", "127.0.0.1", f"--nthreads={threads}", "--nanny" if nanny else "--no-nanny"]
        workers = [
            self._start(name, prefix, ["worker", self.address, *options], {"WORKER": name, **(env or {})})
            for name in names
        ]
        for name in names:
            self._await(name, "Registered to")
        return workers

    def popen(self, *args, env=None):
        """The coordinator."""
        command = [*self.inside, BIN / "hardknock-chaos", "run", *args, "--cluster", self.address, "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return self._popen(command, env or {}, cwd=self.hidden, **pipes)

    def close(self):
        for process in reversed(self._processes):
            with process, contextlib.suppress(ProcessLookupError):
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def _start(self, name, prefix, arguments, env):
        (home := self.folder / name).mkdir(parents=True)
        command = [*prefix, BIN / "dask", *arguments, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        own = {"XDG_CACHE_HOME": str(home), "DASK_TEMPORARY_DIRECTORY": str(home), "HARDKNOCK_CHAOS_HOME": ""}
        with (home / "log").open("w") as log:
            return self._popen(command, own | env, cwd=home, stdout=log, stderr=log)

    def _popen(self, command, env, **options):
        process = subprocess.Popen(
            command, env=os.environ | self.env | env, start_new_session=True, **options
        )
        self._processes.append(process)
        return process

    def _await(self, name, words):
        wait_for(lambda: words in (self.folder / name / "log").read_text())
