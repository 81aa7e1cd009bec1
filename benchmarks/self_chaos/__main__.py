"""python -m benchmarks.self_chaos [--kills N] [--seed N] [--jobs N] [--only KIND] [--sabotage BUG]"""

import argparse
import resource
import sys
import time

from benchmarks.harness.running import scratch
from benchmarks.self_chaos.killing import warm_up
from benchmarks.self_chaos.moments import PHASES
from benchmarks.self_chaos.ordeal import Tally, endure
from benchmarks.self_chaos.sabotage import SABOTAGES
from benchmarks.self_chaos.site import KINDS


def main() -> int:
    parser = argparse.ArgumentParser(description="Kill hardknock-chaos, resume it, and check the result.")
    parser.add_argument("--kills", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    parser.add_argument("--jobs", type=int, default=3, metavar="N", help="how many runs at once")
    parser.add_argument("--only", action="append", choices=list(map(str, KINDS)), help="may be repeated")
    parser.add_argument("--sabotage", choices=SABOTAGES, help="plant a bug, which must then be found")
    options, began = parser.parse_args(), time.monotonic()
    if min(options.kills, options.jobs) < 1:
        parser.error("--kills and --jobs must be at least 1")
    kinds = [kind for kind in KINDS if not options.only or str(kind) in options.only]

    def tell(tally: Tally) -> None:
        print(f"{tally.hits.total()} of {options.kills} kills", *tally.problems, sep="\n  ", file=sys.stderr)

    with scratch() as folder:
        prepare = SABOTAGES.get(options.sabotage, warm_up)
        tally = endure(folder, options.kills, options.seed, options.jobs, kinds, tell, prepare)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    times = f"{time.monotonic() - began:.0f} s, CPU: {used.ru_utime + used.ru_stime:.0f} s"
    print(f"Kills: {tally.hits.total()}, runs: {tally.runs}, seed: {options.seed}, time: {times}")
    print(" " * 14, *(f"{phase:>8}" for phase in PHASES))
    for kind in kinds:
        print(f"{kind!s:14}", *(f"{tally.hits[kind, phase]:8}" for phase in PHASES))
    print("Kills in each quarter of a run's trials:", *(tally.quarters[each] for each in range(4)))
    print(f"Finished trials: {tally.finished}, problems: {len(tally.problems)}", *tally.problems, sep="\n  ")
    return 1 if tally.problems else 0


if __name__ == "__main__":
    sys.exit(main())
