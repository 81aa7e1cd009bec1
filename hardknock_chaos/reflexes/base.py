"""What every reflex has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from hardknock_chaos.common.settings import Settings
from hardknock_chaos.history import Action, Exchange, History
from hardknock_chaos.reflexes.outcome import AttemptOutcome


@dataclass(frozen=True)
class Symptom:
    """What one failing trial saw of one service, or of the agent itself."""

    service: str | None
    trigger: str
    attempts: int = 1
    span_ms: float = 0.0
    """How long the trouble was seen to last."""
    tool: str | None = None
    unsafe: str | None = None
    """The call, if it may have had its effect and is not known to be safe to repeat."""
    waited_ms: float | None = None
    """How long the agent bore a silence."""
    usual_ms: float | None = None
    """The slowest good reply of the service."""


@dataclass(frozen=True)
class ReflexResources:
    """What the campaign gives a reflex to work with."""

    service: str | None = None
    form: str | None = None
    has_refresh: bool = False
    has_fallback: bool = False


@dataclass(frozen=True)
class ReflexAction:
    """What the gateway is to do about an attempt."""

    action: Action
    wait_ms: float = 0.0


class Strategy(Settings, ABC):
    """The recovery that a reflex applies. A subclass declares its `algorithm` and its parameters."""

    holds_streams: ClassVar[bool] = False
    """The agent gets nothing of a stream until it is whole."""
    waits_out_errors: ClassVar[bool] = True
    """To be supported, it must also outlast a fault that goes by the clock, and leave a spent quota alone."""
    sort_order: ClassVar[int]
    """A built-in strategy's place among the proposals for one symptom."""

    algorithm: str

    @classmethod
    @abstractmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        """The signs, in a failing trial, that this strategy might have helped."""

    @abstractmethod
    def summary(self) -> str:
        """What the strategy does, in a line."""

    def react(self, outcome: AttemptOutcome, used: int, draw: float) -> ReflexAction | None:
        """What to do about an attempt. `used` counts its actions on this request; `draw` is in [0, 1)."""
        return None

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        """The parameters that cover all these symptoms, which share a service and a trigger."""
        return cls.model_validate({})

    @classmethod
    def suits(cls, resources: ReflexResources, symptom: Symptom) -> bool:
        """Whether it is worth proposing for such a service."""
        return True

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str | None:
        """What the user must change before it can work."""
        if resources.form in ("program", "tcp"):
            return f"this retry in the agent itself: no reflex runs on a {resources.form} service"
        if unsafe := sorted({each.unsafe for each in symptoms if each.unsafe}):
            return (
                f"{', '.join(unsafe)} listed in `services.{resources.service}.safe_to_repeat` "
                "if it does no harm "
                "twice, or else an Idempotency-Key on it that the service honours"
            )
        return None

    def patience_ms(self, used: int, *, streaming: bool) -> float | None:
        """How long a silence may last before the attempt is given up."""
        return None

    def restarts(self, exit_code: int | None, used: int) -> bool:
        """Whether to start the agent again, for a symptom of no service. A hung agent has no exit code."""
        return False


def unresolved_steps(history: History) -> Iterator[list[Exchange]]:
    """The attempts of each step that met a fault and never got a good reply."""
    for attempts in history.steps():
        if not any(attempt.ok for attempt in attempts) and any(attempt.faults for attempt in attempts):
            yield attempts


def symptom_of(attempts: Sequence[Exchange], trigger: str) -> Symptom:
    last = attempts[-1]
    request, told_ms = last.request, last.reply.retry_after_ms if last.reply else None
    is_safe = request.safe_to_repeat or request.idempotency_key is not None or last.turned_away
    unsafe = None if is_safe else last.label.removesuffix(f" on {request.service}")
    return Symptom(request.service, trigger, len(attempts), span_ms(attempts) + (told_ms or 0), unsafe=unsafe)


def span_ms(attempts: Sequence[Exchange]) -> float:
    last = attempts[-1]
    return round((last.reply or last.request).at_ms - attempts[0].request.at_ms, 1)


def round_up(value: float) -> int:
    """To the next of 1, 2, 5, 10, 20 and so on, so that timing noise rarely changes a parameter."""
    round_numbers: Iterator[int] = (step * 10**power for power in range(12) for step in (1, 2, 5))
    return next(number for number in round_numbers if number >= value)
