"""The delay that the gateway adds to a request while 32 trials skip time, beside 32 that do not.

Skipping would pack the same requests into less time, and so compare two loads. So a live service sets the
pace in both clocks: it takes 200 ms over each reply, in which no clock can jump. Before each request an agent
sleeps for a minute if that is skipped, and otherwise for about the real time that a jump takes."""

import shlex
import statistics
import sys
from pathlib import Path

from benchmarks.clock.running import CLOCKS, trials_of
from benchmarks.harness import model_client
from benchmarks.harness.proxies import model_server
from benchmarks.harness.row import Row
from benchmarks.harness.running import scratch

_AT_ONCE, _REQUESTS, _ROUNDS = 32, 40, 2
_SERVICE_MS = 200
_PACE_TOLERANCE = 0.2
_SLEEP = {"real": 0.02, "skip": 60}
# The first and last of each agent's requests are left out, since others are then starting or ending.
_STEADY = slice(_REQUESTS // 4, -_REQUESTS // 4)


def measure() -> list[Row]:
    delays: dict[str, list[float]] = {clock: [] for clock in CLOCKS}
    paces: dict[str, list[float]] = {clock: [] for clock in CLOCKS}
    with model_server() as url:
        for clock in CLOCKS * _ROUNDS:
            added, pace = _run(url, clock)
            delays[clock] += added
            paces[clock].append(pace)
    real_pace, skip_pace = (statistics.mean(paces[clock]) for clock in CLOCKS)
    is_fair = abs(skip_pace / real_pace - 1) <= _PACE_TOLERANCE
    rows = []
    for name, percentile in (("median", 50), ("p95", 95)):
        real, skip = (statistics.quantiles(delays[clock], n=100)[percentile - 1] for clock in CLOCKS)
        work = f"Delay added to a request with {_AT_ONCE} trials at once, {name}"
        ours = f"{skip:.2f} ms at {skip_pace:.0f} requests/s"
        beside = f"`clock: real`: {real:.2f} ms at {real_pace:.0f} requests/s"
        rows.append(Row(work, ours, beside, skip / real, "2x, at a like pace", is_fair and skip <= 2 * real))
    return rows


def _run(url: str, clock: str) -> tuple[list[float], float]:
    """The milliseconds that each round trip took beyond the service's time, and the requests a second."""
    with scratch() as folder:
        arguments = shlex.join(map(str, [_REQUESTS, f"?pause_ms={_SERVICE_MS}", folder, _SLEEP[clock]]))
        command = f'{shlex.join([sys.executable, "-IS", model_client.__file__])} "$HK_LLM_URL" {arguments}'
        trials = trials_of(command, clock, folder, llm={"url": f"{url}/v1"}, trials=_AT_ONCE, jobs=_AT_ONCE)
        added = [
            each - _SERVICE_MS for path in folder.glob("*.replies") for each in _round_trips(path)[_STEADY]
        ]
    if clock == "skip" and min(trial["skipped_ms"] for trial in trials) < 900 * _REQUESTS * _SLEEP[clock]:
        sys.exit("Not every trial skipped its sleeps.")
    return added, sum(_REQUESTS / trial["wall_ms"] * 1000 for trial in trials)


def _round_trips(replies: Path) -> list[float]:
    return [float(line.split()[1]) * 1000 for line in replies.read_text().splitlines()]
