"""The table's cells: the fault that each stages, and how its trials are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from benchmarks.field import readings

TROUBLE = THROTTLED, RETRY_AFTER, REFUSED, BROKEN, CUT, ABORTED = (
    "429s survived, no Retry-After",
    "Retry-After",
    "401",
    "500",
    "Stream ends cleanly but early",
    "Reply aborted",
)
ENDURANCE = OUTAGE, STALLED, STALLED_STREAM = (
    "Outage survived",
    "No reply, ever",
    "A stream goes silent",
)
TABLES = (TROUBLE, ENDURANCE)


@dataclass(frozen=True)
class Cell:
    """One profile. A column's text joins those of its cells."""

    column: str
    fault: dict[str, object]
    read: Callable[[Sequence[readings.Probe]], str]
    label: str = ""
    takes_minutes: bool = False


def slow(cell: Cell) -> Cell:
    return replace(cell, takes_minutes=True)


def throttled(*bursts: int) -> Cell:
    return Cell(THROTTLED, {"kind": "rate_limit", "times": {"sweep": list(bursts)}}, readings.survived)


def retry_after(seconds: int) -> Cell:
    fault = {"kind": "rate_limit", "times": 1, "retry_after": {"sweep": [f"{seconds}s"]}}
    return Cell(RETRY_AFTER, fault, readings.waiting)


def cuts(events: int, *bursts: int) -> list[Cell]:
    """Both ways to cut the final answer after `events` events: once, or in bursts of these lengths."""
    times, read = ({"sweep": list(bursts)}, readings.bursts_survived) if bursts else (1, readings.outcome)
    fault = {"kind": "cut_stream", "at": 2, "after_events": events, "times": times}
    return [Cell(CUT, {**fault, "how": "clean"}, read), Cell(ABORTED, {**fault, "how": "abort"}, read)]


def outage(*survivable: str) -> Cell:
    """503s for these lengths of time, and for an hour."""
    fault = {"kind": "http_error", "status": 503, "duration": {"sweep": [*survivable, "1h"]}}
    return Cell(OUTAGE, fault, readings.outage_survived)


def stalls(events: int) -> list[Cell]:
    """Silence in place of every reply, and after `events` events of the final answer, at every attempt."""
    return [
        NO_REPLY,
        Cell(STALLED_STREAM, {"kind": "stall", "at": 2, "after_events": events}, readings.hanging),
    ]


STALL = Cell(STALLED, {"kind": "stall"}, readings.hanging)
# The same for a client that streams, to which `stall` would still send the headers.
NO_REPLY = Cell(STALLED, {"kind": "latency", "delay": "24h"}, readings.hanging)
ALWAYS_401 = Cell(REFUSED, {"kind": "http_error", "status": 401}, readings.tries)
ALWAYS_500 = Cell(BROKEN, {"kind": "http_error", "status": 500}, readings.tries)
ALWAYS_RETRY_AFTER = Cell(
    RETRY_AFTER, {"kind": "rate_limit", "retry_after": "1s"}, readings.tries, "if endless: "
)
CUT_TOOL_CALL = Cell(
    CUT, {"kind": "cut_stream", "after_events": 2, "times": 1}, readings.outcome, "in a tool call: "
)
# For a client that does not stream, the connection closes in place of the reply.
LOST_REPLY = Cell(ABORTED, {"kind": "lost_reply", "times": 1}, readings.outcome)


@dataclass(frozen=True)
class Client:
    name: str
    """Also its campaign under campaigns/agents/ and, unless a package is named below, its Python package."""
    cells: list[Cell]
    python_package: str | None = None
    npm_package: str | None = None
    timeout: str = "6h"
    """By the trial's clock, so it is shorter for a client that skips time slowly or not at all."""


_ERRORS = [ALWAYS_401, ALWAYS_500]
CLIENTS = [
    Client(
        "openai",
        [throttled(2, 3), retry_after(120), retry_after(121), *_ERRORS, *cuts(5), outage("1s"), *stalls(5)],
    ),
    Client(
        "openai-node",
        [throttled(2, 3), retry_after(130), *_ERRORS, *cuts(5), outage("1s"), *stalls(5)],
        npm_package="openai",
    ),
    Client(
        "anthropic",
        [throttled(2, 3), retry_after(130), *_ERRORS, *cuts(6), CUT_TOOL_CALL, outage("1s"), *stalls(6)],
    ),
    Client("google-genai", [throttled(1), retry_after(3), *_ERRORS, *cuts(4), outage(), *stalls(4)]),
    Client("openai-agents", [throttled(2, 3), retry_after(3), *_ERRORS, *cuts(8), outage("1s"), *stalls(8)]),
    Client(
        "boto3",
        [throttled(2, 3), retry_after(5), retry_after(60), *_ERRORS, *cuts(5), outage("1s"), *stalls(5)],
    ),
    Client(
        "vercel-ai",
        [throttled(2, 3), retry_after(59), retry_after(60), *_ERRORS, *cuts(8), outage("5s"), *stalls(8)],
        npm_package="ai",
    ),
    Client(
        "pydantic-ai",
        [throttled(2, 3), retry_after(120), retry_after(121), *_ERRORS, *cuts(8), outage("1s"), *stalls(8)],
        python_package="pydantic-ai-slim",
    ),
    Client(
        "langgraph",
        [throttled(2, 3), retry_after(120), retry_after(121), *_ERRORS, *cuts(5), outage("1s"), *stalls(5)],
    ),
    Client(
        "smolagents",
        [throttled(8, 9), retry_after(120), retry_after(900), *_ERRORS, LOST_REPLY, outage("1s"), STALL],
    ),
    Client(
        "mini-swe-agent",
        [
            *(retry_after(3), retry_after(130), ALWAYS_401, LOST_REPLY),
            *map(slow, [STALL, throttled(29, 30), ALWAYS_500, outage("4m")]),
        ],
        timeout="1h",
    ),
    Client(
        "codex",
        [
            *map(slow, [*stalls(8), retry_after(400)]),
            *(throttled(1), ALWAYS_RETRY_AFTER, *_ERRORS, *cuts(8, 5, 6), outage("2s")),
        ],
        npm_package="@openai/codex",
        timeout="15m",
    ),
]


def named(name: str) -> Client:
    [client] = (client for client in CLIENTS if client.name == name)
    return client
