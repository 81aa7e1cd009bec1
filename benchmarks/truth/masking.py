"""In a study of fixed size, taking the verdict from a failure adds no favourable claim, and taking it from a
success adds no damning one."""

import random
from functools import partial
from pathlib import Path

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.runner import Ran
from benchmarks.truth.simulation import Simulation
from hardknock_chaos.results import RunResult, Trial, Verdict

_SHARE = 0.5


def of_masking(ran: Ran, folder: Path, seed: int) -> Answer:
    """The case runs twice more, with the same luck, and one agent's verdicts masked."""

    def again(*, successes: bool) -> RunResult:
        return Simulation(folder, seed, partial(_mask, successes)).run(ran.setup).result

    added = _favourable(again(successes=False), ran.result), _damning(again(successes=True), ran.result)
    favourable, damning = (Side(0, f"masking added: {', '.join(each)}" if each else None) for each in added)
    return Answer("unjudged trials", is_made=True, favourable=favourable, damning=damning)


def _mask(successes: bool, trial: Trial, luck: str) -> Verdict | None:
    """Controls are left alone: whether they pass decides which trials follow."""
    rng = random.Random(f"mask {luck}")
    is_due = trial.agent == "a" and trial.profile and trial.judged and trial.succeeded == successes
    return rng.choice(["inconclusive", "error"]) if is_due and rng.random() < _SHARE else None


def _favourable(masked: RunResult, plain: RunResult) -> list[str]:
    added = _claims(masked, "held", "a") - _claims(plain, "held", "a")
    if _interval(masked)[0] > _interval(plain)[0]:
        added.add("a higher interval")
    return sorted(added)


def _damning(masked: RunResult, plain: RunResult) -> list[str]:
    added = _claims(masked, "broke", "b") - _claims(plain, "broke", "b")
    if _interval(masked)[1] < _interval(plain)[1]:
        added.add("a lower interval")
    return sorted(added)


def _claims(result: RunResult, outcome: str, better: str) -> set[str]:
    points = (point for envelope in result.envelopes for point in envelope.points if envelope.agent == "a")
    return {
        *(f"{outcome} at {each.level}" for each in points if each.outcome == outcome),
        *(
            f"{better} did better"
            for each in result.differences
            if each.better == better and each.with_faults
        ),
    }


def _interval(result: RunResult) -> list[float]:
    cards = (each.interval for each in result.scorecards if each.agent == "a" and each.with_faults)
    return next(filter(None, cards), [0, 1])
