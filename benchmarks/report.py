"""The size of report.html at 10,000 trials, and how long it takes to write and to open.

    python -m benchmarks.report [TRIALS]

The quickstart is run once, and its trials are copied with fresh ids and times until there are enough. In the
noisy case each copy also gets 20 kB of output that does not compress. Exits 1 over a budget.
"""

import os
import random
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import trio

from hardknock_chaos import run_campaign
from hardknock_chaos.evidence.store import open_evidence
from hardknock_chaos.history import History
from hardknock_chaos.reports.files import write_reports
from hardknock_chaos.results import RunResult
from tests.reports.html.browser import launched, visit

BUDGET_MB, BUDGET_SECONDS = 10, 2
OPENINGS = 5


async def multiplied(source: RunResult, count: int, noise: int) -> RunResult:
    draw = random.Random(noise)
    result = source.model_copy(update={"run": f"r-{draw.randbytes(4).hex()}"})
    async with open_evidence() as evidence:
        await evidence.database.query("PRAGMA synchronous = OFF")
        await evidence.save_run(result, Path("campaign.yaml"))
        stored = [await evidence.load_trial(trial.id) for trial in source.trials]
        for each in islice(cycle(stored), count):
            pace = draw.uniform(0.5, 2)
            history = History(
                replace(event, at_ms=event.at_ms * pace) for event in each.artifacts.history.events
            )
            stdout = each.artifacts.stdout + draw.randbytes(noise // 2).hex("\n", 40).encode()
            trial = each.trial.model_copy(update={"id": f"t-{draw.randbytes(6).hex()}"})
            await evidence.save_trial(
                result.run, trial, replace(each.artifacts, history=history, stdout=stdout)
            )
        return await evidence.load_run(result.run)


def opening_seconds(report: Path) -> float:
    """From a new tab to the first rows of the list of trials."""
    times = []
    with launched("chromium") as browser:
        for _ in range(OPENINGS):
            started = time.perf_counter()
            page, trouble = visit(browser, report)
            times.append(time.perf_counter() - started)
            assert not trouble, trouble
            page.close()
    return median(times)


def measure(name: str, result: RunResult, folder: Path) -> bool:
    started = time.process_time()
    report, *_ = write_reports(result, folder)
    writing = time.process_time() - started
    megabytes, opening = report.stat().st_size / 1e6, opening_seconds(report)
    print(f"{name}: {len(result.trials)} trials, {megabytes:.1f} MB, opens in {opening:.2f} s, ", end="")
    print(f"all reports written in {writing:.1f} s of CPU", flush=True)
    tracemalloc.start()
    write_reports(result, folder)
    print(f"  peak memory for writing: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB", flush=True)
    tracemalloc.stop()
    return megabytes < BUDGET_MB and opening < BUDGET_SECONDS


def main() -> int:
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HARDKNOCK_CHAOS_HOME"] = f"{scratch}/evidence"
        source = run_campaign(Path(__file__).parents[1] / "campaigns/quickstart.yaml", out=scratch)
        within = [
            measure(name, trio.run(multiplied, source, count, noise), Path(scratch, name))
            for name, noise in (("plain", 0), ("noisy", 20_000))
        ]
    return 0 if all(within) else 1


if __name__ == "__main__":
    sys.exit(main())
