"""Runs that are killed once in each phase, resumed each time, and then left to finish."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random

from benchmarks.self_chaos import audit
from benchmarks.self_chaos.killing import ANNOUNCED, PHASES, Target
from benchmarks.self_chaos.site import PATIENCE, Site


@dataclass
class Tally:
    hits: Counter[str] = field(default_factory=Counter)
    runs: int = 0
    announced: int = 0
    problems: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.hits += other.hits
        self.runs += other.runs
        self.announced += other.announced
        self.problems += other.problems


def endure(folder: Path, kills: int, seed: int, jobs: int = 1) -> Tally:
    calm, tally, numbers = Site(folder / "undisturbed"), Tally(), count(1)
    lengths = Target(calm).time_phases()

    def one_run(number: int, most: int) -> Tally:
        random = Random(f"{seed}/{number}")
        aims = [*random.sample(PHASES[:-1], len(PHASES) - 1), PHASES[-1]][:most]
        moments = {aim: random.uniform(0, lengths[aim]) for aim in aims}
        return _one_run(Site(folder / f"run-{number}"), moments, calm.result())

    with ThreadPoolExecutor(jobs) as pool:
        # A kill that comes after the answer does not count, and is made up for.
        while (left := kills - tally.hits.total()) > 0 and not tally.problems:
            runs = [pool.submit(one_run, next(numbers), most) for most in range(left, 0, -len(PHASES))]
            for run in runs:
                tally.add(run.result())
    return tally


def _one_run(site: Site, moments: dict[str, float], undisturbed: audit.Result) -> Tally:
    tally = Tally(runs=1)
    announced: set[str] = set()
    options: list[str] = []
    for aim, wait in moments.items():
        hit = Target(site, *options).kill_in(aim, wait)
        options = ["--resume"]
        announced.update(ANNOUNCED.findall(site.printed("stderr")))
        if hit is None:
            break
        tally.hits[hit] += 1
        tally.problems += [
            f"{site.folder.name}, {hit}: {each}" for each in audit.after_a_kill(site, announced)
        ]
    else:
        site.start(*options).wait(PATIENCE)
        announced.update(ANNOUNCED.findall(site.printed("stderr")))
    tally.announced = len(announced)
    tally.problems += [
        f"{site.folder.name}: {each}" for each in audit.at_the_end(site, announced, undisturbed)
    ]
    return tally
