"""Runs the trials of one case, as a campaign, and counts how they ended."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clock.safety.cases import ROUNDS, SLEEP, SPIN, TIMED_OUT, Case
from benchmarks.clock.safety.guards import Guard
from benchmarks.harness.proxies import model_server
from hardknock_chaos import Trial, run_campaign

_ASLEEP_MS = ROUNDS * SLEEP * 1000
_SLACK_MS = 1000


@dataclass(frozen=True)
class Count:
    trials: int
    false_timeouts: int
    """The agent's timeout ran out or the trial's did, or the clock jumped further than the agent slept."""
    skipped: int
    """The trials that passed, with 99% or more of their sleep skipped."""


def measure(case: Case, trials: int, folder: Path, *, jobs: int, without: Sequence[Guard] = ()) -> Count:
    with model_server() as url, ExitStack() as patches:
        models = {"scripted": {"script": [{"say": "done"}]}, "live": {"url": f"{url}/v1"}}
        campaign = {
            "name": case.name,
            "clock": "skip",
            "agent": {
                "command": case.command,
                "env": {"SPIN": SPIN, "OUTSIDE_URL": url},
                "timeout": "2h",
            },
            "services": {"llm": {"protocol": "openai", **models[case.model]}} if case.model else {},
            "task": {"degraded_after": "2h"},
            "controls": trials,
            # If nothing is skipped, the duration ends the run.
            "limits": {"concurrency": jobs, "trials": trials, "duration": f"{60 + 2 * trials}s"},
        }
        progress = _Unguarding(patches, without)
        result = run_campaign(campaign, home=folder / "evidence", out=folder / "reports", progress=progress)
    if result.exit_code > 128:  # A signal ends only the run.
        raise SystemExit(result.exit_code)
    ran = result.trials
    return Count(len(ran), sum(map(_timed_out_falsely, ran)), sum(map(_skipped_its_sleep, ran)))


def _timed_out_falsely(trial: Trial) -> bool:
    return (
        trial.exit_code == TIMED_OUT or "hang" in trial.findings or trial.skipped_ms > _ASLEEP_MS + _SLACK_MS
    )


def _skipped_its_sleep(trial: Trial) -> bool:
    return trial.verdict == "pass" and trial.skipped_ms >= 0.99 * _ASLEEP_MS


class _Unguarding:
    """A run's `progress`, which takes guards out as the first trial starts: the self-test needs them."""

    def __init__(self, patches: ExitStack, guards: Sequence[Guard]) -> None:
        self._patches = patches
        self._guards = list(guards)

    def trial_started(self, *_: object) -> None:
        while self._guards:
            self._patches.enter_context(self._guards.pop()())

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    run_started = trial_ended = note = _ignore
