"""python -m benchmarks.truth: see docs/internals/truth.md."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from benchmarks.truth import changes, power, spending
from benchmarks.truth.cases import Ticket, try_case, try_case_in
from benchmarks.truth.sets.scenarios import FIRST_SEED, REAL
from benchmarks.truth.tally import Tally
from benchmarks.truth.without import RULES
from hardknock_chaos.reports.files import write_reports

_LONGER_THAN_A_CYCLE = 1000


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(argv)
    counts = options.simulated, options.real, options.scans, options.sets, options.spending, options.seed
    if min(*counts, options.changes) < 0 or options.jobs < 1:
        parser.error("a number of cases and --seed must be at least 0, and --jobs at least 1")
    if options.without and (options.real_case, options.scan_case) != (None, None):
        parser.error("--without works on simulated cases only; use --case")
    if options.case is not None:
        return _show(Ticket(options.case, without=options.without))
    if options.real_case is not None:
        return _show(Ticket(options.real_case, is_real=True))
    if options.scan_case is not None:
        return _show(Ticket(options.scan_case, is_scan=True))
    simulated = _tickets(options, options.simulated, Ticket(0, without=options.without))
    real = [] if options.without else _tickets(options, options.real, Ticket(0, is_real=True))
    scans = [] if options.without else _tickets(options, options.scans, Ticket(0, is_scan=True))
    sets = _tickets(options, options.sets, Ticket(FIRST_SEED, without=options.without))
    spenders = _tickets(options, options.spending, Ticket(spending.FIRST_SEED, without=options.without))
    compared = [] if options.without else _tickets(options, options.changes, Ticket(changes.FIRST_SEED))
    if not options.without:
        real += _tickets(options, min(len(REAL), options.real), Ticket(FIRST_SEED, is_real=True))
    has_power = not options.without and "power" in (options.only or ["power"])
    if not (simulated or sets or spenders or compared or real or scans or has_power):
        parser.error(
            "that leaves no case to run; --only takes part of a name in a scenarios.py of benchmarks/truth"
        )
    # A real case spends much of its time waiting for processes to start and checks to time out.
    parts = (
        ("Simulated", simulated, options.jobs),
        ("Simulated task sets", sets, options.jobs),
        ("Simulated spending", spenders, options.jobs),
        ("Simulated changes", compared, options.jobs),
        ("Real", real, options.jobs + 1),
        ("Scanned", scans, options.jobs),
    )
    holds = [_holds(*part) for part in parts if part[1]]
    if has_power:
        holds.append(power.holds(options.seed, options.jobs))
    return 0 if all(holds) else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Count the false claims about agents whose truth is known.")
    add = parser.add_argument
    add("--simulated", type=int, default=2000, metavar="N", help="cases with simulated trials")
    add("--real", type=int, default=60, metavar="N", help="cases through the command, with real processes")
    add("--sets", type=int, default=360, metavar="N", help="simulated cases with a task set")
    add("--spending", type=int, default=270, metavar="N", help="simulated gates on an agent's spending")
    add("--changes", type=int, default=150, metavar="N", help="simulated runs of `--against`")
    add("--scans", type=int, default=12, metavar="N", help="agents through `scan`")
    add("--seed", type=int, default=0, metavar="N", help="of the first case")
    add("--only", action="append", metavar="TEXT", help="the scenarios with this in their name")
    add("--without", choices=RULES, help="take this rule out of the product, and run no real case")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N")
    add("--case", type=int, metavar="SEED", help="run one simulated case, and keep its files")
    add("--real-case", type=int, metavar="SEED", help="run one real case, and keep its files")
    add("--scan-case", type=int, metavar="SEED", help="scan one agent, and keep its files")
    return parser


def _tickets(options: argparse.Namespace, wanted: int, like: Ticket) -> list[Ticket]:
    def is_chosen(seed: int) -> bool:
        return any(text in replace(like, seed=like.seed + seed).scenario for text in options.only or [""])

    if not any(map(is_chosen, range(_LONGER_THAN_A_CYCLE))):
        return []
    seeds = islice(filter(is_chosen, count(options.seed)), wanted)
    return [replace(like, seed=like.seed + seed) for seed in seeds]


def _holds(title: str, tickets: Sequence[Ticket], jobs: int) -> bool:
    began = time.monotonic()
    with ProcessPoolExecutor(jobs) as pool:
        tally = Tally(pool.map(try_case, tickets))
    trials = sum(each.trials for each in tally.outcomes)
    print(f"{title}: {len(tickets):,} cases, {trials:,} trials, {time.monotonic() - began:.0f} s\n")
    print(tally.table(), end="\n\n", flush=True)
    return not tally.problems()


def _show(ticket: Ticket) -> int:
    """One case can show a false claim, but not whether there are too many."""
    folder = Path(tempfile.mkdtemp(prefix="hardknock-truth-"))
    outcome, results = try_case_in(folder, ticket)
    for number, result in enumerate(results, 1):
        write_reports(result, folder / f"run-{number}", print)
    print(
        f"Seed {ticket.seed}, {ticket.scenario}: {outcome.trials} trials. Its campaign and reports: {folder}"
    )
    faults = [
        f"FALSE {answer.kind}: {side.wrong}"
        for answer in outcome.answers
        for side in (answer.favourable, answer.damning)
        if side and side.wrong
    ]
    faults += [f"NOT WHOLE {each.kind}" for each in outcome.answers if each.is_whole is False]
    if outcome.cost and not outcome.cost.meets_its_goal:
        faults.append(f"MISSED {outcome.cost}")
    print(*faults or ["No claim is false."], sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
