"""Campaigns through the installed command, with real processes. Each trial is then simulated, with the
same agent, faults and seeds, and the two must agree."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trio
from trio.testing import MockClock

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.grammar import Setup
from benchmarks.truth.runner import Ran, Runner
from benchmarks.truth.simulated_trial import SimulatedTrial, hits_in
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.results import RunResult, Trial
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.trial.spec import TrialSpec

_COMMAND = Path(sys.executable).with_name("hardknock-chaos")
_BASELINE_TRIALS = 10


class _Api(ThreadingHTTPServer):
    """The `url` service. It answers 200, until its outage."""

    request_queue_size = 64

    def __init__(self, outage_from: int | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_down_for: dict[str, bool] = {}
        self._outage_from = outage_from

    def status_for(self, trial: str) -> int:
        is_down = self._outage_from is not None and len(self.is_down_for) >= self._outage_from
        return 503 if self.is_down_for.setdefault(trial, is_down) else 200


class _Handler(BaseHTTPRequestHandler):
    server: _Api

    def do_GET(self) -> None:
        self.send_response_only(self.server.status_for(self.headers["X-Trial"]))
        self.send_header("Content-Length", "0")
        self.send_header("Connection", "close")
        self.end_headers()

    def do_POST(self) -> None:
        self.do_GET()


@contextmanager
def _serving(outage_from: int | None) -> Iterator[_Api]:
    with _Api(outage_from) as api:
        threading.Thread(target=api.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield api
        finally:
            api.shutdown()


def run_command(arguments: list[str], folder: Path, variables: dict[str, str] | None = None) -> RunResult:
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8", **(variables or {})}
    argv = [str(_COMMAND), arguments[0], "--json", *arguments[1:]]
    ended = subprocess.run(argv, cwd=folder, env=env, input="", capture_output=True, text=True)
    if not ended.stdout:
        raise RuntimeError(f"`{arguments[0]}` exited {ended.returncode} with no result:\n{ended.stderr}")
    return RunResult.model_validate_json(ended.stdout).model_copy(update={"exit_code": ended.returncode})


class Real(Runner):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.agreements: list[Answer] = []

    def run(self, setup: Setup, *, against_baseline: bool = False) -> Ran:
        return self._command(setup, "run", *(["--baseline", str(self.baseline)] if against_baseline else []))

    def record(self, setup: Setup) -> None:
        self._command(setup, "baseline", "--file", str(self.baseline), "--trials", str(_BASELINE_TRIALS))

    def _command(self, setup: Setup, *arguments: str) -> Ran:
        with _serving(setup.outage_from) as api:
            file = self.write(setup, api.url)
            result = run_command([*arguments, str(file)], self.folder)
        self.trials += len(result.trials)
        campaign, hits = load_campaign(file), {}
        for trial in result.trials:
            is_down = api.is_down_for.get(trial.id, False)
            simulated = SimulatedTrial(_spec_of(trial, result.seed), campaign, trial.id, is_down)
            twin, history = trio.run(simulated.run, clock=MockClock(autojump_threshold=0))
            hits[trial.id] = hits_in(history)
            # How many attempts fit into a `duration` depends on the machine.
            if not any(fault.get("duration") for fault in trial.faults):
                self.agreements.append(_agreement(trial, twin))
        return Ran(setup, result, hits)


def _spec_of(trial: Trial, run_seed: int) -> TrialSpec:
    request = TrialRequest(
        trial.purpose,
        Subject(trial.agent, trial.subject_task),
        trial.profile,
        trial.levels,
        trial.repeat,
        mutant=trial.mutant,
        faults=faults_from(trial.faults),
        treatment=trial.treatment,
        drawn=trial.task if trial.of_set else None,
    )
    return TrialSpec(trial.id, request, run_seed)


def _agreement(real: Trial, twin: Trial) -> Answer:
    def essence(trial: Trial) -> tuple[object, ...]:
        return "success" if trial.succeeded else trial.verdict, trial.cause, trial.steps, trial.fired

    # A trial can end before the harness has seen its service exit. It is then the failure that it was.
    was_quick = real.verdict == "fail" and twin.cause == "service_failed"
    differs = essence(real)[2:] != essence(twin)[2:] if was_quick else essence(real) != essence(twin)
    wrong = (
        f"{real.id} gave {essence(real)}, its simulation {essence(twin)}. {real.reason}" if differs else None
    )
    side = Side(0, wrong)
    sides = {"favourable": side} if real.succeeded else {"damning": side}
    return Answer("real trial as simulated", is_made=True, **sides)
