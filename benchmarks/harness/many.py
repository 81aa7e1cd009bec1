"""Whether a long run slows down or swells."""

from benchmarks.harness.row import Row
from benchmarks.harness.running import Cost, cost_of_trials, scratch

FEW, MANY = 1000, 10_000


def _cost(trials: int) -> Cost:
    with scratch() as folder:
        return cost_of_trials(folder, trials)


def measure() -> list[Row]:
    few, many = _cost(FEW), _cost(MANY)
    few_ms, many_ms = few.seconds / FEW * 1000, many.seconds / MANY * 1000
    slowing, growth = many_ms / few_ms, many.peak_mb / few.peak_mb
    return [
        Row(
            f"{MANY:,} trials, time for each",
            f"{many_ms:.1f} ms",
            f"{FEW:,} trials: {few_ms:.1f} ms",
            slowing,
            "1.15x",
            slowing <= 1.15,
        ),
        Row(
            f"{MANY:,} trials, peak memory",
            f"{many.peak_mb:.0f} MB",
            f"{FEW:,} trials: {few.peak_mb:.0f} MB",
            growth,
            "1.5x, and 300 MB",
            growth <= 1.5 and many.peak_mb < 300,
        ),
    ]
