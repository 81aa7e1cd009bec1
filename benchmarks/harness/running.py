"""Running a whole command, and reading what it cost."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness.row import COMMAND

TRIVIAL_AGENT = "echo 42 > answer.txt"
TRIVIAL_CHECK = "grep -q 42 answer.txt"
JOBS = 4
# A child's peak memory starts at its parent's size, so the parent is a small process of its own.
_METER = """
import os, sys, time
log, *argv = sys.argv[1:]
output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, 0, 0), *((os.POSIX_SPAWN_DUP2, output, fd) for fd in (1, 2))]
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(argv[0], argv, os.environ, file_actions=streams), 0)
print(status, time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    """The time and memory that one command took."""

    seconds: float
    cpu_seconds: float
    """Includes every process that the command started and waited for."""
    peak_mb: float
    """Of the largest single process."""


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hardknock-bench-") as folder:
        yield Path(folder)


def cost_of(argv: list[str], folder: Path) -> Cost:
    """Run a command with a home of its own, and none of the caller's keys or settings."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
    log = folder / "output.log"
    measured = subprocess.check_output([sys.executable, "-IS", "-c", _METER, log, *argv], cwd=folder, env=env)
    status, seconds, cpu_seconds, peak_kib = map(float, measured.split())
    if status:
        raise SystemExit(f"{' '.join(argv)} failed:\n{log.read_text()[-2000:]}")
    return Cost(seconds, cpu_seconds, peak_kib * 1024 / 1e6)


def cost_of_trials(
    folder: Path, trials: int, *, agent: str = TRIVIAL_AGENT, jobs: int = JOBS, workspace: Path | None = None
) -> Cost:
    """`hardknock-chaos run`, from start to reports. Every trial has a gateway and a check, and must pass."""
    campaign: dict[str, Any] = {
        "agent": {"command": agent},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "42"}]}},
        "task": {"prompt": "Write the answer.", "checks": [TRIVIAL_CHECK], "degraded_after": "10m"},
        "controls": trials,
        "limits": {"concurrency": jobs, "trials": trials, "duration": "1h"},
    }
    if workspace:
        campaign["workspace"] = str(workspace)
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    cost = cost_of([COMMAND, "run", "campaign.yaml", "--out", "reports"], folder)
    (controls,) = json.loads((folder / "reports/result.json").read_text())["controls"]
    if controls["pass"] != trials:
        raise SystemExit(f"Only {controls['pass']} of {trials} trials passed.")
    return cost
