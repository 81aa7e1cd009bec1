"""python -m benchmarks.self_chaos [--kills N] [--seed N] [--jobs N]"""

import argparse
import sys
import time

from benchmarks.harness.running import scratch
from benchmarks.self_chaos.killing import PHASES
from benchmarks.self_chaos.ordeal import endure


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Kill `hardknock-chaos run`, resume it, and check the result."
    )
    parser.add_argument("--kills", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    parser.add_argument("--jobs", type=int, default=3, metavar="N", help="how many runs at once")
    options, began = parser.parse_args(), time.monotonic()
    if min(options.kills, options.jobs) < 1:
        parser.error("--kills and --jobs must be at least 1")
    with scratch() as folder:
        tally = endure(folder, options.kills, options.seed, options.jobs)
    seconds = time.monotonic() - began
    print(f"Kills: {tally.hits.total()}, runs: {tally.runs}, seed: {options.seed}, time: {seconds:.0f} s")
    for phase in PHASES:
        print(f"  {phase:9}{tally.hits[phase]:4}")
    print(f"Finished trials: {tally.announced}, problems: {len(tally.problems)}", *tally.problems, sep="\n  ")
    return 1 if tally.problems else 0


if __name__ == "__main__":
    sys.exit(main())
