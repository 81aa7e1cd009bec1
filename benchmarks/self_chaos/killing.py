"""Runs the command in a fork that has its imports done, and has SIGKILL sent to it at a given moment."""

import ctypes
import gc
import mmap
import os
import pickle
import pkgutil
import re
import signal
import sqlite3
import struct
import sys
import threading
import time
import traceback
from importlib import import_module
from typing import Any, NoReturn

import pydantic

import hardknock_chaos
from benchmarks.self_chaos.moments import PHASES, Course, Moment, Stage
from benchmarks.self_chaos.site import Site
from hardknock_chaos.cli.group import run

ANNOUNCED = re.compile(r"^\[.*?\] (t-\w+) ", re.MULTILINE)
_PATIENCE = 900
_NOT_NEEDED = ("hardknock_chaos.bridge", "hardknock_chaos.cluster", "hardknock_chaos.guard")
_LIBC = ctypes.CDLL("librt.so.1", use_errno=True)


def warm_up() -> None:
    """Imports are most of what a short run costs, and a kill among them finds nothing written."""
    for module in pkgutil.walk_packages(hardknock_chaos.__path__, "hardknock_chaos."):
        if not module.name.startswith(_NOT_NEEDED) and not module.name.endswith("__main__"):
            try:
                import_module(module.name)
            except ImportError:  # It needs an extra.
                continue
    models = pydantic.BaseModel.__subclasses__()
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("hardknock_chaos."):
            model.model_rebuild(raise_errors=False)
    gc.freeze()


def measure(site: Site) -> Course:
    """Lets the command finish, and returns what it went through."""
    start(site, None)
    course: Course = pickle.loads((site.folder / "course").read_bytes())
    return course


def start(site: Site, moment: Moment | None, finished: int = 0, *, again: bool = False) -> str | None:
    """Returns the phase that the kill hit, or None if the command ended first.

    `finished` is the number of trials that the run has behind it."""
    with mmap.mmap(-1, 1) as phase:
        if not (pid := os.fork()):
            _be_the_command(site, site.arguments(again=again), _Tracker(site, moment, finished, phase))
        watchdog = threading.Timer(_PATIENCE, os.kill, (pid, signal.SIGUSR1))
        watchdog.start()
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        watchdog.cancel()
        watchdog.join()
        if code < 0 and code != -signal.SIGKILL:
            raise RuntimeError(f"{site.folder.name} hung or crashed ({code}):\n{site.printed('stderr')}")
        return PHASES[phase[0]] if code < 0 else None


def _be_the_command(site: Site, arguments: list[str], tracker: "_Tracker") -> NoReturn:
    try:
        environment = site.environment()
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(site.project)
        for number, name in enumerate(("stdout", "stderr"), 1):
            os.dup2(os.open(site.folder / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
        sys.argv = ["hardknock-chaos", *arguments]
        tracker.install()
        run(lambda: None)
    except SystemExit:
        sys.stdout.flush()
        (site.folder / "course").write_bytes(pickle.dumps(tracker.finish()))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


class _Tracker:
    """Follows the command from inside, by Python's audit events and SQLite's trace, and sets off the kill."""

    def __init__(self, site: Site, moment: Moment | None, finished: int, phase: mmap.mmap) -> None:
        self._moment, self._launches, self._phase = moment, finished, phase
        self._written = {
            "cassette": re.compile(rf"/\.?{site.cassette.name}[^/]*$"),
            "baseline": re.compile(rf"(^|/)\.?{site.baseline.name}[^/]*$"),
            "report": re.compile(rf"^{re.escape(str(site.reports))}/.*result\.json"),
        }
        self._course = Course([], {})
        self._began = 0.0
        self._statements_left: int | None = None

    def install(self) -> None:
        connect = sqlite3.connect

        def traced(*args: Any, **options: Any) -> sqlite3.Connection:
            database: sqlite3.Connection = connect(*args, **options)
            database.set_trace_callback(lambda _: database.in_transaction and self._on_statement())
            return database

        sqlite3.connect = traced  # type: ignore[assignment]
        self._enter("start-up")
        sys.addaudithook(self._on_event)

    def finish(self) -> Course:
        self._course.stages[-1].cpu_seconds = time.process_time() - self._began
        return self._course

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" and self._course.stages[-1].name == "start-up":
            self._enter("snapshot")
        elif event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and args[2] & os.O_CREAT:
            if (path := str(args[0])).endswith(".launches"):
                self._launches += 1
                self._enter("trials", self._launches)
            for name, pattern in self._written.items():
                if pattern.search(path):
                    self._on_write(name)

    def _enter(self, name: str, launch: int = 0) -> None:
        if self._course.stages:
            self.finish()
        self._course.stages.append(Stage(name, launch))
        self._began, self._phase[0] = time.process_time(), PHASES.index(name)
        if not (moment := self._moment) or moment.calls:
            return
        if name == moment.landmark and launch >= moment.launch:
            self._moment, self._statements_left = None, moment.statements
            if moment.cpu_seconds is not None:
                _kill_after(moment.cpu_seconds)

    def _on_statement(self) -> None:
        self._course.stages[-1].statements += 1
        if self._statements_left is not None:
            self._statements_left -= 1
            if not self._statements_left:
                self._kill_in("saving")

    def _on_write(self, name: str) -> None:
        """Writing a file takes less than a tick of the CPU's clock, so it is measured in calls."""
        if name == "report":
            self._enter("reports")
        aim = self._moment.calls if self._moment and self._moment.landmark == name else None
        calls = 0

        def count(_frame: object, event: str, function: object) -> None:
            nonlocal calls
            calls += 1
            if calls == aim:
                self._kill_in("reports" if name == "report" else name)
            if not aim and event == "c_return" and function is os.replace:
                self._course.calls[name] = calls
                sys.setprofile(None)

        sys.setprofile(count)

    def _kill_in(self, phase: str) -> None:
        self._phase[0] = PHASES.index(phase)
        os.kill(os.getpid(), signal.SIGKILL)


def _kill_after(cpu_seconds: float) -> None:
    """The kernel sends it, so it can land anywhere, also inside SQLite or a system call."""
    timer, event = ctypes.c_void_p(), struct.pack("Pii", 0, signal.SIGKILL, 0).ljust(64, b"\0")
    once = struct.pack("4l", 0, 0, *divmod(max(1, round(cpu_seconds * 1e9)), 10**9))
    if _LIBC.timer_create(time.CLOCK_PROCESS_CPUTIME_ID, event, ctypes.byref(timer)) or _LIBC.timer_settime(
        timer, 0, once, None
    ):
        raise OSError(ctypes.get_errno(), "cannot set a timer")
