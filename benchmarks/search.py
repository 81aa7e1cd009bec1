"""How often the search is wrong and how many trials it takes, on simulated agents.

    python benchmarks/search.py [RUNS] [WORDS IN A ROW'S NAME]

Every run is seeded and drives the product's own `Search`. Exits 1 if a row misses a goal.
"""

import heapq
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from math import exp
from random import Random
from statistics import fmean
from typing import NamedTuple

from hardknock_chaos.studies.sample import Sample
from hardknock_chaos.studies.search.certificate import Certificate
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
    flagged: bool = False
    certified: bool = True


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
    return Run(held, broken, started, started - audits, bool(claim.dips), claim.certified)


def grid(repeats: int, needed: int) -> Callable[[list[float], Random], Run]:
    """Every level `repeats` times; it breaks at the first level with fewer than `needed` passes."""

    def run(rates: list[float], random: Random) -> Run:
        holds = [sum(random.random() < rate for _ in range(repeats)) >= needed for rate in rates]
        broken = [*holds, False].index(False)
        return Run(broken - 1, broken, repeats * LEVELS, repeats * LEVELS, certified=False)

    return run


def scan_then_confirm(rates: list[float], random: Random) -> Run:
    """Every level once, then a certificate on each side of the first failure, moving outward as needed."""
    edge, trials = grid(1, 1)(rates, random).broken, LEVELS

    def is_confirmed(level: int, outcome: str, cap: int) -> bool:
        nonlocal trials
        sample, cap = Sample(), min(cap, trials + CAP // 4)
        certificate = Certificate(sample, TARGET, CONFIDENCE)
        while trials < cap and certificate.wanted():
            sample.end(sample.launch(None), "success" if random.random() < rates[level] else "failure")
            trials += 1
        return certificate.outcome == outcome

    broken = next((x for x in range(edge, LEVELS) if is_confirmed(x, "missed", CAP // 2)), LEVELS)
    held = next((x for x in reversed(range(edge)) if is_confirmed(x, "met", CAP)), -1)
    return Run(held, broken, trials, trials)


def crowded(rates: list[float], random: Random) -> Run:
    return adaptive(rates, random, slots=8)


def late_failures(rates: list[float], random: Random) -> Run:
    return adaptive(rates, random, slots=8, failure_takes=10)


@dataclass
class Row:
    name: str
    agent: Agent
    method: Callable[[list[float], Random], Run] = adaptive
    # The most that each figure may be.
    goals: dict[str, float] = field(default_factory=lambda: {"wrong": 5})

    def measure(self, runs: int) -> dict[str, float]:
        figures = [self._figures(Random(f"{self.name} {number}")) for number in range(runs)]
        means = {name: fmean(each[name] for each in figures) for name in figures[0]}
        return means | {"most": max(each["trials"] for each in figures)}

    def _figures(self, random: Random) -> dict[str, float]:
        rates = self.agent(random)
        run = self.method(rates, random)
        overstated = any(rate < TARGET for rate in rates[: run.held + 1])
        understated = run.broken < LEVELS and rates[run.broken] >= TARGET
        return {
            "wrong": 100 * (understated or (overstated and not run.flagged)),
            "overstated": 100 * overstated,
            "before audit": run.before_audit,
            "trials": run.trials,
            "unknown": run.broken - run.held - 1,
            "certified": 100 * run.certified,
        }


STEP, STEEP, SHALLOW, FLAKY = falling(1), falling(1, 0.3), falling(0.99, 1.25), falling(0.95, 0.3)
UNDER = falling(TARGET - HAIR, bottom=TARGET - HAIR)
LEDGE = falling(1, bottom=TARGET - HAIR)
ROWS = [
    Row("step", STEP, goals={"wrong": 0, "before audit": 28, "trials": 35, "unknown": 0}),
    Row("step, 8 in flight", STEP, crowded, {"wrong": 0, "trials": 45, "unknown": 0}),
    Row("steep", STEEP, goals={"wrong": 5, "before audit": 60, "unknown": 1.2}),
    Row("shallow", SHALLOW),
    Row("flaky", FLAKY),
    Row("0.799 throughout", UNDER),
    Row("0.799 throughout, late failures", UNDER, late_failures),
    Row("1, then 0.799", LEDGE),
    Row("0.799, then 0", falling(TARGET - HAIR)),
    Row("0.8, then 0.799", falling(TARGET, bottom=TARGET - HAIR)),
    Row("dip to 0", dipping(0), goals={"wrong": 6}),
    Row("dip to 0.1", dipping(0.1), goals={"wrong": 6}),
    Row("dip to 0.5", dipping(0.5), goals={}),
    *(
        Row(f"{name}: {kind}", agent, method, {})
        for name, method in {
            "grid of 5": grid(5, 4),
            "grid of 15": grid(15, 15),
            "scan, then confirm": scan_then_confirm,
        }.items()
        for kind, agent in {"step": STEP, "steep": STEEP}.items()
    ),
]


def main(runs: str = "1000", words: str = "") -> int:
    print(
        "| Agent | Wrong | Overstated | Trials without audit | Trials (most) | Unknown levels | Certified |"
    )
    print("|---|---|---|---|---|---|---|")
    misses = []
    for row in (row for row in ROWS if words in row.name):
        got = row.measure(int(runs))
        print(
            f"| {row.name} | {got['wrong']:.1f}% | {got['overstated']:.1f}% | {got['before audit']:.1f} "
            f"| {got['trials']:.1f} ({got['most']}) | {got['unknown']:.2f} | {got['certified']:.0f}% |",
            flush=True,
        )
        misses += [
            f"{row.name}: {name} is over {most}" for name, most in row.goals.items() if got[name] > most
        ]
    print(*misses, sep="\n")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
