"""Feeds damaged input to the project's own parsers: `python -m benchmarks.fuzz --seconds 180`.

A case depends only on the seed, its target and its number, so `--only TARGET --case N` runs it again.
"""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from random import Random

from benchmarks.fuzzing import files, traffic

TARGETS = {target.__name__: target for target in (*files.TARGETS, *traffic.TARGETS)}
_CPU_SECONDS_A_CASE = 3


class TooSlow(BaseException):
    """Not an Exception, so that no parser takes it for bad input."""


def run_case(name: str, seed: int, case: int, folder: Path) -> None:
    TARGETS[name](Random(f"{seed} {name} {case}"), folder)


def _give_up(*_: object) -> None:
    raise TooSlow(f"over {_CPU_SECONDS_A_CASE} s of CPU")


def _fuzz(run: Callable[[int], None], seconds: float) -> tuple[int, list[str]]:
    """How many cases ran, and the first failure at each place."""
    failures: dict[tuple[str, str], str] = {}
    case, deadline = 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_A_CASE)
        try:
            run(case)
        except (Exception, TooSlow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}:{frame.lineno}"
            failures.setdefault((place, type(error).__name__), f"--case {case}: {place}: {error!r:.200}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        case += 1
    return case, list(failures.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="shared evenly among the targets")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS), metavar="TARGET")
    parser.add_argument("--case", type=int, help="run just this one, and show its traceback")
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, _give_up)
    found = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:

            def run(case: int, name: str = name) -> None:
                run_case(name, options.seed, case, Path(folder))

            if options.case is not None:
                run(options.case)
                continue
            cases, failures = _fuzz(run, options.seconds / len(options.only))
            print(f"{name}: {cases:,} cases, {len(failures)} failures", *failures, sep="\n  ", flush=True)
            found += len(failures)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
