"""Runs that are killed several times, resumed each time, and then left to finish."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.self_chaos import audit, killing
from benchmarks.self_chaos.model import serving_a_model
from benchmarks.self_chaos.moments import Course, Moment, draw
from benchmarks.self_chaos.site import KINDS, Given, Kind, Site

_KILLS_OF_A_RUN = 15
_KILLS_OF_A_BASELINE = 5
"""Each of them starts it afresh, which costs more than a resume."""


@dataclass
class Tally:
    hits: Counter[tuple[Kind, str]] = field(default_factory=Counter)
    quarters: Counter[int] = field(default_factory=Counter)
    """The kills by the quarter of its trials that the run had reached."""
    runs: int = 0
    finished: int = 0
    problems: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.hits += other.hits
        self.quarters += other.quarters
        self.runs += other.runs
        self.finished += other.finished
        self.problems += other.problems


def endure(
    folder: Path,
    kills: int,
    seed: int,
    jobs: int = 1,
    kinds: Sequence[Kind] = KINDS,
    tell: Callable[[Tally], object] = lambda _: None,
    prepare: Callable[[], object] = killing.warm_up,
    first: Sequence[Moment] = (),
) -> Tally:
    """`prepare` is called in each process that the commands are forked from.

    Each run is killed at the moments in `first` before those that are drawn."""
    tally, number = Tally(), 0
    with serving_a_model() as model, ProcessPoolExecutor(jobs, get_context("spawn"), prepare) as pool:
        given = Given(model, "")
        if any(kind.job in ("gate", "baseline") for kind in kinds):
            given = Given(model, pool.submit(_earlier_baseline, folder / "earlier", given).result())
        calm = {kind: pool.submit(_undisturbed, folder / str(kind), kind, given) for kind in kinds}
        going: dict[Future[Tally], int] = {}
        # A kill that would have come after the command's end does not count, and is made up for.
        while going or (tally.hits.total() < kills and not tally.problems):
            left = 0 if tally.problems else kills - tally.hits.total() - sum(going.values())
            if left and len(going) < jobs:
                kind, number = kinds[number % len(kinds)], number + 1
                most = min(left, _KILLS_OF_A_BASELINE if kind.job == "baseline" else _KILLS_OF_A_RUN)
                site, random = Site(folder / f"{number}-{kind}", kind, given), Random(f"{seed}/{number}")
                course, ending = calm[kind].result()
                moments = [*first[:most], *draw(course, max(0, most - len(first)), random)]
                going[pool.submit(_one_run, site, moments, ending)] = most
                continue
            for run in wait(going, return_when=FIRST_COMPLETED).done:
                del going[run]
                tally.add(run.result())
                tell(tally)
    return tally


def _earlier_baseline(folder: Path, given: Given) -> str:
    """Its counts are raised, so that it differs from a new one, and a gate needs few trials to decide."""
    _, ending = _undisturbed(folder, Kind("baseline"), given)
    baseline = json.loads(ending.files["nightly.baseline.json"])
    for condition in baseline["conditions"]:
        condition.update(successes=30, trials=30)
    return json.dumps(baseline)


def _undisturbed(folder: Path, kind: Kind, given: Given) -> tuple[Course, audit.Ending]:
    site = Site(folder, kind, given)
    course = killing.measure(site)
    if not (ending := audit.ending_of(site)) or ending.result["exit_code"] != (
        1 if kind.job == "gate" else 0
    ):
        raise RuntimeError(
            f"The undisturbed {kind} went wrong:\n{site.printed('stderr')}{site.printed('stdout')}"
        )
    return course, ending


def _one_run(site: Site, moments: list[Moment], undisturbed: audit.Ending) -> Tally:
    tally, trials = Tally(runs=1), len(undisturbed.result["trials"])
    finished: set[str] = set()
    behind = 0
    for moment in [*moments, None]:
        before = len(finished)
        hit = killing.start(site, moment, behind, again=bool(tally.hits))
        finished.update(killing.ANNOUNCED.findall(site.printed("stderr")))
        if hit is None:
            break
        where = f"{site.folder.name}, {moment}"
        tally.problems += [f"{where}: {each}" for each in audit.after_a_kill(site, finished, undisturbed)]
        reached = behind + len(finished) - before
        behind = 0 if site.kind.job == "baseline" else reached
        tally.hits[site.kind, hit] += 1
        tally.quarters[min(3, 4 * reached // trials)] += 1
        if audit.ending_of(site):  # It had answered, so there may be nothing to resume.
            break
    tally.problems += [
        f"{site.folder.name}: {each}" for each in audit.at_the_end(site, finished, undisturbed)
    ]
    tally.finished = len(finished)
    if not tally.problems:
        shutil.rmtree(site.folder)
    return tally
