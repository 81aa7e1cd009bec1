"""Drives the search alone, on agents that are a success rate for each level."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from math import exp
from random import Random
from statistics import fmean
from typing import NamedTuple

from hardknock_chaos.studies.search.search import Search, Ticket

LEVELS, TARGET, CONFIDENCE, CAP = 16, 0.8, 0.95, 120
HAIR = 0.001
Agent = Callable[[Random], list[float]]


def falling(top: float, width: float = 0, bottom: float = 0) -> Agent:
    """Success rates that fall from `top` to `bottom` somewhere between 35% and 85% of the ladder."""

    def rates(random: Random) -> list[float]:
        edge = random.uniform(0.35, 0.85) * LEVELS - 1
        shares = (1 / (1 + exp((x - edge) / width)) if width else x < edge for x in range(LEVELS))
        return [bottom + (top - bottom) * share for share in shares]

    return rates


def dipping(depth: float) -> Agent:
    """A step with two neighbouring levels at `depth`, and a sound level on both sides of them."""

    def rates(random: Random) -> list[float]:
        step = falling(1)(random)
        start = random.randint(1, step.count(1) - 3)
        return [*step[:start], depth, depth, *step[start + 2 :]]

    return rates


class Run(NamedTuple):
    held: int
    broken: int
    trials: int
    before_audit: int
    flagged: bool


def adaptive(rates: list[float], random: Random, slots: int = 1, failure_takes: float = 1) -> Run:
    search = Search(len(rates), TARGET, CONFIDENCE, random.getrandbits(32))
    running: list[tuple[float, int, Ticket, bool]] = []
    now, started, audits = 0.0, 0, 0
    while True:
        while len(running) < slots and (ticket := search.ask(CAP - started)):
            passed = random.random() < rates[ticket.about.level]
            took = random.uniform(0.5, 1.5) * (1 if passed else failure_takes)
            heapq.heappush(running, (now + took, started, ticket, passed))
            started += 1
            audits += ticket.about.is_audit
        if not running:
            break
        now, _, ticket, passed = heapq.heappop(running)
        search.tell(ticket, "success" if passed else "failure")
    claim = search.claim()
    held = -1 if claim.holds_up_to is None else claim.holds_up_to
    broken = len(rates) if claim.breaks_at is None else claim.breaks_at
    return Run(held, broken, started, started - audits, bool(claim.dips))


def crowded(rates: list[float], random: Random) -> Run:
    return adaptive(rates, random, slots=8)


def late_failures(rates: list[float], random: Random) -> Run:
    return adaptive(rates, random, slots=8, failure_takes=10)


@dataclass
class Row:
    name: str
    agent: Agent
    method: Callable[[list[float], Random], Run] = adaptive

    def measure(self, runs: int) -> dict[str, float]:
        figures = [self._figures(Random(f"{self.name} {number}")) for number in range(runs)]
        return {name: fmean(each[name] for each in figures) for name in figures[0]}

    def _figures(self, random: Random) -> dict[str, float]:
        rates = self.agent(random)
        run = self.method(rates, random)
        overstated = any(rate < TARGET for rate in rates[: run.held + 1])
        understated = run.broken < LEVELS and rates[run.broken] >= TARGET
        return {
            "wrong": 100 * (understated or (overstated and not run.flagged)),
            "before audit": run.before_audit,
            "trials": run.trials,
            "unknown": run.broken - run.held - 1,
        }


ROWS = [
    Row("step", falling(1)),
    Row("step, 8 in flight", falling(1), crowded),
    Row("steep", falling(1, 0.3)),
    Row("0.799 throughout, late failures", falling(TARGET - HAIR, bottom=TARGET - HAIR), late_failures),
    Row("dip to 0.1", dipping(0.1)),
]
