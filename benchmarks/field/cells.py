"""The table's cells: the fault that each stages, and how its trials are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from benchmarks.field import readings

COLUMNS = THROTTLED, RETRY_AFTER, REFUSED, BROKEN, CUT, ABORTED = (
    "429s survived, no Retry-After",
    "Retry-After",
    "401",
    "500",
    "Stream ends cleanly but early",
    "Reply aborted",
)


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
    """Also its campaign under campaigns/agents/ and, but for Codex, its Python package."""
    cells: list[Cell]


CLIENTS = [
    Client(
        "openai",
        [throttled(2, 3), slow(retry_after(120)), retry_after(121), ALWAYS_401, ALWAYS_500, *cuts(5)],
    ),
    Client(
        "anthropic",
        [throttled(2, 3), slow(retry_after(130)), ALWAYS_401, ALWAYS_500, *cuts(6), CUT_TOOL_CALL],
    ),
    Client("google-genai", [throttled(1), retry_after(3), ALWAYS_401, ALWAYS_500, *cuts(4)]),
    Client("openai-agents", [throttled(2, 3), retry_after(3), ALWAYS_401, ALWAYS_500, *cuts(8)]),
    Client(
        "mini-swe-agent",
        [slow(throttled(29, 30)), retry_after(3), retry_after(130), ALWAYS_401, slow(ALWAYS_500), LOST_REPLY],
    ),
    Client(
        "codex",
        [throttled(1), slow(retry_after(400)), ALWAYS_RETRY_AFTER, ALWAYS_401, ALWAYS_500, *cuts(8, 5, 6)],
    ),
]
