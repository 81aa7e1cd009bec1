"""How far from 200 ms an injected delay is, as agents see it, while other trials start, run and end."""

import statistics
import sys

from benchmarks.harness.proxies import model_server, through_gateway
from benchmarks.harness.row import Row

_DELAY_MS = 200
_IN_FLIGHT = 32
_REQUESTS = 25


def measure() -> list[Row]:
    fault = {"kind": "latency", "delay": f"{_DELAY_MS}ms"}
    with model_server() as url:
        agents = through_gateway(url, _REQUESTS, fault=fault, trials=2 * _IN_FLIGHT, jobs=_IN_FLIGHT).replies
    lives = [(replies[0].sent, replies[-1].sent + replies[-1].seconds) for replies in agents]
    most = max(sum(start <= moment < end for start, end in lives) for moment, _ in lives)
    if most < _IN_FLIGHT:
        sys.exit(f"Only {most} agents were ever in flight together.")
    # The whole round trip counts: the service's time and the gateway's are not taken off.
    errors = [abs(reply.seconds * 1000 - _DELAY_MS) for replies in agents for reply in replies]
    p95 = statistics.quantiles(errors, n=20)[-1]
    work = f"Error of an injected {_DELAY_MS} ms delay with {_IN_FLIGHT} trials in flight, p95"
    return [Row(work, f"{p95:.1f} ms (median {statistics.median(errors):.1f})", "", None, "10 ms", p95 <= 10)]
