"""A trial's history as lines that a person can follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from hardknock_chaos import history as events
from hardknock_chaos.common.units import counted
from hardknock_chaos.history import Exchange, History
from hardknock_chaos.reports.wording.phrases import duration, spending
from hardknock_chaos.reports.wording.text import safe_lines

Kind = Literal["step", "output", "usage", "request", "fault", "reflex", "good", "bad", "note"]

LONG_MS = 60_000
"""A pause of this length gets a line, and a trial of this length is timed in hours and minutes."""
_KEPT_BEFORE, _KEPT_AFTER, _MIN_FOLDED = 3, 5, 4
_MAX_PATHS = 12
_LONGEST_PROMPT = 200
_INTERIM = {"input_required": "asks for input", "task": "starts a task", "paused": "to be resumed"}
_ENDINGS = {"cut": "cut short", "lost": "the reply was lost", "abandoned": "the agent stopped waiting"}
_ACTIONS: dict[events.Action, str] = {
    "resend": "resend",
    "refresh": "refresh the credential and resend",
    "reconnect": "reconnect and resend",
    "fall_back": "turn to the fallback",
    "list_tools": "list the fallback's tools",
    "restart": "restart the agent",
}


@dataclass(frozen=True)
class TimelineRow:
    """One line of a timeline."""

    at_ms: float | None
    who: str
    text: str
    kind: Kind
    """`step` is a request that succeeded at once, with its reply. Only steps, usage and output are folded."""


def timeline(history: History, *, full: bool = False) -> list[TimelineRow]:
    exchanges = {exchange.request.request: exchange for exchange in history.exchanges()}
    has_several_servers = any((each.request.server or 0) > 1 for each in exchanges.values())
    shown = (event for event in history.events if has_several_servers or not isinstance(event, events.Closed))
    lines = [line for event in shown for line in _lines(event, exchanges, full)]
    return list(_with_pauses(lines if full else list(_folded(lines))))


def _with_pauses(lines: list[TimelineRow]) -> Iterator[TimelineRow]:
    yield from lines[:1]
    for before, line in pairwise(lines):
        if before.at_ms is not None and line.at_ms is not None and line.at_ms - before.at_ms >= LONG_MS:
            yield TimelineRow(None, "...", f"{duration(line.at_ms - before.at_ms)} later", "note")
        yield line


def _lines(event: events.Event, exchanges: dict[int, Exchange], full: bool) -> Iterator[TimelineRow]:
    at = event.at_ms
    match event:
        case events.Requested():
            yield _request(exchanges[event.request])
        case events.Replied() if not _uneventful(exchange := exchanges[event.request]):
            text = f"{step_name(exchange.request)} <- {reply_text(event, exchange.request)}"
            yield TimelineRow(at, exchange.request.service, text, "good" if event.ok else "bad")
        case events.Fired():
            yield TimelineRow(at, "FAULT", fault_text(event, exchanges.get(event.request or 0)), "fault")
        case events.Reacted():
            yield TimelineRow(at, "REFLEX", _reaction(event), "reflex")
        case events.Announced():
            yield TimelineRow(at, event.service, "told the agent that the tool list has changed", "note")
        case events.Printed():
            yield from (TimelineRow(at, event.stream, text, "output") for text in safe_lines(event.text))
        case events.Prompted():
            text = " ".join(" ".join(safe_lines(event.text)).split())
            is_cut = len(text) > _LONGEST_PROMPT and not full
            text = f"{text[:_LONGEST_PROMPT]}... (--full shows all)" if is_cut else text
            yield TimelineRow(at, "user", f"turn {event.turn} of {event.turns}: {text}", "note")
        case events.Exited():
            yield TimelineRow(
                at, "agent", exit_text(event.exit_code), "good" if event.exit_code == 0 else "bad"
            )
        case events.Billed() if event.unseen:
            yield TimelineRow(at, event.service, f"cost unknown: {event.unseen}", "usage")
        case events.Restarted():
            yield TimelineRow(at, "FAULT", "kill_agent: the agent starts again", "fault")
        case events.Billed():
            used = spending(event.input_tokens, event.output_tokens, event.cost)
            text = f"{event.answered or event.asked or 'the model'} used {used}"
            yield TimelineRow(at, event.service, f"{text} (estimated)" if event.estimated else text, "usage")
        case _:
            yield from _judging_lines(event, full)


def _change_lines(event: events.Changed, full: bool) -> Iterator[TimelineRow]:
    if event.commits:
        yield TimelineRow(event.at_ms, "agent", f"made {counted(event.commits, 'commit')}", "note")
    if event.paths:
        shown = event.paths if full else event.paths[:_MAX_PATHS]
        more = len(event.paths) - len(shown)
        rest = f" and {more} more (--full shows all)" if more else ""
        who = "agent" if event.undone else "patch"
        yield TimelineRow(event.at_ms, who, f"changed {', '.join(shown)}{rest}", "note")


def _judging_lines(event: events.Event, full: bool) -> Iterator[TimelineRow]:
    at = event.at_ms
    match event:
        case events.Changed():
            yield from _change_lines(event, full)
        case events.Closed():
            yield TimelineRow(at, event.service, f"server {event.server} was closed", "note")
        case events.AskedForHelp():
            yield TimelineRow(at, "agent", f"asked for help: {event.text}", "bad")
        case events.Checked():
            text = f"{event.outcome}{' with the original graders' if event.originals else ''}: {event.name}"
            yield TimelineRow(at, "check", text, "good" if event.outcome == "accepted" else "bad")
            yield from (TimelineRow(None, "", text, "output") for text in safe_lines(event.output))
        case events.Noted():
            yield TimelineRow(at, "note", event.text, "note")


def _reaction(event: events.Reacted) -> str:
    if event.outcome == "accepted":
        return "the service accepted the fresh credential"
    wait = f" in {duration(event.wait_ms)}" if event.wait_ms else ""
    action = _ACTIONS[event.action]
    text = {
        "fired": f"will {action}{wait}",
        "refused": f"will not {action}, as the call may have had its effect",
        "failed": f"could not {action}",
    }[event.outcome]
    return f"{text} ({event.after})" if event.after else text


def _uneventful(exchange: Exchange) -> bool:
    return exchange.ok and not exchange.faults and exchange.request.attempt == 1


def step_name(request: events.Requested) -> str:
    """Housekeeping, such as an MCP handshake, is no step that `at` counts, and so shows no number."""
    return "protocol" if request.housekeeping else f"step {request.step}"


def fault_text(fired: events.Fired, struck: Exchange | None) -> str:
    number = fired.matching_step
    is_narrowed = number and struck and number != struck.request.step
    return f"{fired.kind}: {fired.detail}" + (f" (its matching step {number})" if is_narrowed else "")


def call_text(request: events.Requested) -> str:
    words = [request.method, request.path, request.tool, request.result_of and f"for {request.result_of}"]
    if request.protocol == "program":
        words = [request.tool, None if request.method == "run" else request.method, request.path]
    if request.endpoint == "websocket":
        words.append("for a WebSocket")
    if (request.server or 0) > 1:
        words.append(f"on server {request.server}")
    return " ".join(filter(None, words))


def _request(exchange: Exchange) -> TimelineRow:
    request = exchange.request
    text = f"{step_name(request)} -> {call_text(request)}"
    if exchange.reply and _uneventful(exchange):
        return TimelineRow(
            request.at_ms, request.service, f"{text} <- {reply_text(exchange.reply, request)}", "step"
        )
    asides = [
        f"attempt {request.attempt}" if request.attempt > 1 else "",
        f"credential {request.credential}" if (request.credential or 0) > 1 else "",
        "never answered" if exchange.reply is None else "",
    ]
    aside = ", ".join(filter(None, asides))
    return TimelineRow(request.at_ms, request.service, f"{text} ({aside})" if aside else text, "request")


def reply_text(reply: events.Replied, request: events.Requested) -> str:
    status = str(reply.status or "")
    if status and request.protocol == "program":
        status = {"200": "ran", "404": "not found"}.get(status, "failed")
    wait = reply.retry_after_ms
    parts = [
        status,
        reply.error,
        None if reply.turned_away else _ENDINGS.get(reply.ending),
        _INTERIM.get(reply.interim or ""),
        None if wait is None else f"retry after {duration(wait)}",
        f"calls {', '.join(reply.tool_calls)}" if reply.tool_calls else None,
        "real trouble at the service" if reply.upstream_trouble else None,
    ]
    return ", ".join(filter(None, parts)) or ("ok" if reply.ok else "failed")


def exit_text(code: int | None) -> str:
    if code is None:
        return "timed out"
    return f"killed by signal {-code}" if code < 0 else f"exited {code}"


def _folded(lines: list[TimelineRow]) -> Iterator[TimelineRow]:
    for quiet, group in groupby(lines, key=lambda line: line.kind in ("step", "usage", "output")):
        run = list(group)
        middle = run[_KEPT_BEFORE:-_KEPT_AFTER]
        if quiet and len(middle) >= _MIN_FOLDED:
            run[_KEPT_BEFORE:-_KEPT_AFTER] = [_fold(middle)]
        yield from run


def _fold(lines: list[TimelineRow]) -> TimelineRow:
    steps = sum(line.kind == "step" and line.text.startswith("step") for line in lines)
    parts = [counted(steps, "successful step")] if steps else []
    if others := sum(line.kind == "step" for line in lines) - steps:
        parts.append(counted(others, "protocol message"))
    if printed := sum(line.kind == "output" for line in lines):
        parts.append(f"{counted(printed, 'line')} of output")
    return TimelineRow(None, "...", f"{' and '.join(parts) or 'usage'} (--full shows all)", "note")
