"""How long the commands that run nothing take, beside Python doing nothing."""

import sys
from statistics import median

from benchmarks.harness.row import COMMAND, ROOT, Row
from benchmarks.harness.running import cost_of, scratch

ROUNDS = 15


def measure() -> list[Row]:
    commands = (
        [sys.executable, "-c", "pass"],
        [COMMAND, "--help"],
        [COMMAND, "plan", str(ROOT / "campaigns/quickstart.yaml")],
    )
    with scratch() as folder:
        rounds = [[cost_of(argv, folder).seconds * 1000 for argv in commands] for _ in range(ROUNDS)]
    bare, helping, planning = map(median, zip(*rounds, strict=True))
    return [
        Row(
            work, f"{ms:.0f} ms", f"`python -c pass`: {bare:.0f} ms", ms / bare, f"{most}x", ms / bare <= most
        )
        for work, ms, most in (("`--help`", helping, 8), ("`plan` on the quickstart", planning, 25))
    ]
