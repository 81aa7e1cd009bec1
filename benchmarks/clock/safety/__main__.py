"""Usage: python -m benchmarks.clock.safety [--load] [CASE...]"""

import os
import subprocess
import sys
from contextlib import ExitStack

import click

from benchmarks.clock.safety.cases import CASES
from benchmarks.clock.safety.measure import measure
from benchmarks.harness.running import scratch

_SPIN_WHILE_PARENT_LIVES = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([case.name for case in CASES]))
@click.option("--trials", type=click.IntRange(1), default=1000, show_default=True, help="For each case.")
@click.option(
    "--unguarded",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="Further trials of each case, with its guard taken out.",
)
@click.option("--jobs", type=click.IntRange(1), default=2, show_default=True, help="Trials at once.")
@click.option("--load", is_flag=True, help="Keep every core busy meanwhile.")
def main(names: tuple[str, ...], trials: int, unguarded: int, jobs: int, load: bool) -> None:
    """Count false timeouts under `clock: skip`. Exits 1 if there is one, if a trial did not skip its sleep,
    or if there is none without the guard."""
    is_sound = True
    with scratch() as folder, ExitStack() as spinners:
        for _ in os.sched_getaffinity(0) if load else ():
            argv = [sys.executable, "-IS", "-c", _SPIN_WHILE_PARENT_LIVES, str(os.getpid())]
            spinners.callback(spinners.enter_context(subprocess.Popen(argv)).kill)
        click.echo("| Real work | False timeouts | Skipped its sleep | Guard taken out | Then | Load |")
        click.echo("|---|---|---|---|---|---|")
        for case in [case for name in names for case in CASES if case.name == name] or CASES:
            count = measure(case, trials, folder, jobs=jobs)
            cells = [case.work, f"{count.false_timeouts:,} of {count.trials:,}", f"{count.skipped:,}", "", ""]
            is_sound &= count.false_timeouts == 0 and count.skipped == trials
            if unguarded:
                count = measure(case, unguarded, folder, jobs=jobs, without=case.needs)
                guards = ", ".join(guard.__name__.replace("_", " ") for guard in case.needs)
                cells[3:] = guards, f"{count.false_timeouts:,} of {count.trials:,}"
                is_sound &= count.false_timeouts > 0
            click.echo(f"| {' | '.join(cells)} | {os.getloadavg()[0]:.1f} |")
    sys.exit(0 if is_sound else 1)


main()
