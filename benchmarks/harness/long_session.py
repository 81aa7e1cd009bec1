"""What recording and replaying a long conversation cost, beside running it live, in each protocol's shape."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import long_agent
from benchmarks.harness.row import COMMAND, ROOT, Row
from benchmarks.harness.running import cost_of, scratch

CALLS, MANY_CALLS = 600, 2000
# The agent leaves its own CPU time, since building its requests would hide the harness's share.
_AGENT = """"$HK_PYTHON" -S {agent} {shape} {calls} && times > {folder}/agent.times"""


@dataclass(frozen=True)
class Figures:
    """What one run cost the harness."""

    cpu_seconds: float
    peak_mb: float
    stored_mb: float
    """The cassette, or the evidence if that is larger."""


@contextmanager
def serving() -> Iterator[str]:
    argv = [sys.executable, "-m", "benchmarks.harness.long_server"]
    with subprocess.Popen(argv, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def _run(folder: Path, url: str, shape: str, calls: int, basis: str, cassette: Path | None) -> Figures:
    folder.mkdir()
    service = {"url": url, "protocol": long_agent.SHAPES[shape][0]}
    command = _AGENT.format(agent=long_agent.__file__, shape=shape, calls=calls, folder=folder)
    campaign = {
        "agent": {"command": command, "timeout": "1h"},
        "services": {"llm": service | ({"replay": "all", "cassette": str(cassette)} if cassette else {})},
        "task": {"checks": ["test -f done"], "degraded_after": "1h"},
        "controls": 1,
        "limits": {"duration": "1h"},
    }
    (folder / "campaign.yaml").write_text(json.dumps(campaign))
    cost = cost_of([COMMAND, "run", "campaign.yaml", "--out", "reports"], folder)
    trials = json.loads((folder / "reports/result.json").read_text())["trials"]
    if (got := [(each["verdict"], each["basis"]) for each in trials if each["purpose"] == "control"]) != [
        ("pass", basis)
    ]:
        raise SystemExit(f"The control of {shape} should pass with the basis {basis}, but it has {got}.")
    times = (each.rstrip("s").split("m") for each in (folder / "agent.times").read_text().split())
    agent = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    evidence = sum(each.stat().st_size for each in folder.rglob("evidence.db*"))
    size = max(evidence, cassette.stat().st_size if cassette else 0)
    return Figures(cost.cpu_seconds - agent, cost.peak_mb, size / 1e6)


def recorded_and_replayed(folder: Path, url: str, shape: str, calls: int) -> tuple[Figures, Figures]:
    cassette = folder / f"{calls}.json"
    recording = _run(folder / f"recording-{calls}", url, shape, calls, "live", cassette)
    return recording, _run(folder / f"replay-{calls}", url, shape, calls, "replayed", cassette)


def rows_of(shape: str, *, many: bool = True) -> Iterator[Row]:
    with scratch() as folder, serving() as url:
        live = _run(folder / "live", url, shape, CALLS, "live", None).cpu_seconds
        recording, replay = recorded_and_replayed(folder, url, shape, CALLS)
        ratio = max(recording.cpu_seconds, replay.cpu_seconds) / live
        ours = f"recording {recording.cpu_seconds:.1f} s, replay {replay.cpu_seconds:.1f} s"
        yield Row(f"{shape}, {CALLS} calls: CPU", ours, f"live: {live:.1f} s", ratio, "1.5x", ratio <= 1.5)
        size = recording.stored_mb
        yield Row(f"{shape}, {CALLS} calls: cassette", f"{size:.2f} MB", "", None, "under 2 MB", size < 2)
        if many:
            longer = recorded_and_replayed(folder, url, shape, MANY_CALLS)
            peak = max(each.peak_mb for each in longer)
            ours = f"recording {longer[0].peak_mb:.0f} MB, replay {longer[1].peak_mb:.0f} MB"
            beside = f"cassette: {longer[0].stored_mb:.1f} MB"
            yield Row(
                f"{shape}, {MANY_CALLS:,} calls: peak memory", ours, beside, None, "under 300 MB", peak < 300
            )


def measure() -> list[Row]:
    return [row for shape in long_agent.SHAPES for row in rows_of(shape)]
