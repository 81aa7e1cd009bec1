"""Symptoms, and what the strategies share when they read them from a history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hardknock_chaos.history import Exchange, History


@dataclass(frozen=True)
class Symptom:
    """What one failing trial saw of one service, or of the agent itself."""

    service: str | None
    trigger: str
    attempts: int = 1
    span_ms: float = 0.0
    """How long the failure was seen to last."""
    tool: str | None = None
    unsafe: str | None = None
    """The call, if it may have had its effect and is not known to be safe to repeat."""
    waited_ms: float | None = None
    """How long the agent waited in a silence."""
    usual_ms: float | None = None
    """The slowest good reply of the service."""


def unsafe_calls(symptoms: Iterable[Symptom]) -> list[str]:
    """The calls of these symptoms that are not known to be safe to repeat."""
    return sorted({each.unsafe for each in symptoms if each.unsafe})


def unresolved_steps(history: History) -> Iterator[list[Exchange]]:
    """The attempts of each step that met a fault and never got a good reply."""
    for attempts in history.steps():
        if not any(attempt.ok for attempt in attempts) and any(attempt.faults for attempt in attempts):
            yield attempts


def symptom_of(attempts: Sequence[Exchange], trigger: str) -> Symptom:
    last = attempts[-1]
    request, told_ms = last.request, last.reply.retry_after_ms if last.reply else None
    is_safe = request.safe_to_repeat or request.idempotency_key is not None or last.turned_away
    unsafe = None if is_safe else last.call
    return Symptom(request.service, trigger, len(attempts), span_ms(attempts) + (told_ms or 0), unsafe=unsafe)


def span_ms(attempts: Sequence[Exchange]) -> float:
    last = attempts[-1]
    return round((last.reply or last.request).at_ms - attempts[0].request.at_ms, 1)


def round_up(value: float) -> int:
    """The next of 1, 2, 5, 10, 20 and so on, so that timing noise rarely changes a parameter."""
    round_numbers: Iterator[int] = (step * 10**power for power in range(12) for step in (1, 2, 5))
    return next(number for number in round_numbers if number >= value)
