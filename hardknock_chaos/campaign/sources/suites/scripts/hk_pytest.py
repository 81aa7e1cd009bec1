"""Lists a pytest suite's tests, or runs one of them once and alone."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import hk_suite

if __name__ == "__main__":
    if sys.argv[1] == "check":
        hk_suite.check()
    hk_suite.start("pytest", "pytest")

import pytest
from _pytest.runner import runtestprotocol

# What would move the test to another process, wait for a person, or write a file.
_OPTIONS = {"numprocesses": 0, "dist": "no", "looponfail": False, "usepdb": False, "log_file": os.devnull}


def _fields(item: Any) -> dict[str, Any]:
    """pytest's own id starts at its rootdir, and this one at the working folder."""
    file, name = os.path.relpath(item.path), item.nodeid.partition("::")[2]
    params = getattr(getattr(item, "callspec", None), "params", {})
    return {
        "id": f"{file}::{name}",
        "file": file,
        "name": name,
        "grader": hk_suite.digest_of_code(getattr(item, "function", None)),
        "params": {key: value for key, value in params.items() if type(value) in (str, int, float, bool)},
    }


class _Alone:
    """A plugin that keeps pytest to one process, with no coverage."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, None, None]:
        early_config.known_args_namespace.cov_source = []
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, None, None]:
        vars(config.option).update(_OPTIONS, tx=[], distload=False, debug=None)
        yield


class _Listing(_Alone):
    """A plugin that writes down the tests which would run."""

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            hk_suite.refuse(
                f"pytest cannot collect {report.nodeid}: {(errors or [report.longreprtext])[-1]}",
                "Make `pytest --collect-only` pass. Give it any variable that it needs under `agent.env`.",
            )

    def pytest_collection_finish(self, session: Any) -> None:
        if session.items:
            hk_suite.end_listing({"rows": [_fields(item) for item in session.items]})


class _Trial(_Alone):
    """A plugin that runs one test, and keeps the first thing that went wrong."""

    def __init__(self, task: Any) -> None:
        self._task = task
        self._has_passed = False
        self._objection: tuple[str, str] | None = None
        self._raised: BaseException | None = None
        self.crash: BaseException | None = None

    @property
    def result(self) -> tuple[str, str]:
        if self._objection or self._has_passed:
            return self._objection or ("accepted", "")
        return "not judged", "pytest did not collect this test, or did not run it to its end."

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, None, None]:
        yield
        named = (item for item in items if item.nodeid.partition("::")[2] == self._task["name"])
        items[:] = [item for item in named if os.path.relpath(item.path) == self._task["file"]][:1]
        if items and _fields(items[0])["grader"] != self._task["grader"]:
            self._objection = "not judged", "The test's code is not as in your checkout, where it was listed."
            items.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> bool:
        """Takes the place of any plugin that would run a failed test again."""
        runtestprotocol(item, nextitem=None)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, None, None]:
        self._raised = call.excinfo.value if call.excinfo else None
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.passed:
            self._has_passed |= report.when == "call"
        elif self._objection is None:
            self._objection = "rejected", self._why(report)
            is_verdict = isinstance(self._raised, (AssertionError, pytest.fail.Exception))
            self.crash = None if is_verdict or report.skipped else self._raised

    def _why(self, report: Any) -> str:
        said = str(self._raised or report.longreprtext) or repr(self._raised)
        if hasattr(report, "wasxfail"):
            return f"The test failed as `xfail` expects, which is no pass: {said}"
        return f"The test was skipped, which is no pass: {said}" if report.skipped else said


def _pytest(plugin: _Alone, arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as cache:
        # Ours come first, since the user's may end in `--`.
        return int(pytest.main(["-o", f"cache_dir={cache}", *arguments], plugins=[plugin]))


def _list(target: str, *args: str) -> None:
    if _pytest(_Listing(), ["--collect-only", target, *args]) == pytest.ExitCode.NO_TESTS_COLLECTED:
        hk_suite.end_listing({"rows": []})


def _run(*args: str) -> None:
    task = hk_suite.task()
    trial = _Trial(task)
    _pytest(trial, [str(Path(task["file"]).absolute()), *args])
    hk_suite.report(*trial.result)
    if trial.crash:
        # A bare SystemExit could end the process with 0.
        raise trial.crash if isinstance(trial.crash, Exception) else SystemExit(repr(trial.crash))


if __name__ == "__main__":
    (_list if sys.argv[1] == "list" else _run)(*sys.argv[2:])
