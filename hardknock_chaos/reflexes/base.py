"""What every reflex has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from hardknock_chaos.history import Exchange, History
from hardknock_chaos.settings import Settings


@dataclass(frozen=True)
class Symptom:
    """What one failing trial saw of one service."""

    service: str
    trigger: str
    attempts: int = 1
    span_ms: float = 0.0
    """How long the trouble was seen to last."""
    tool: str | None = None


class Strategy(Settings, ABC):
    algorithm: str

    @classmethod
    @abstractmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        """The signs, in a failing trial, that this strategy might have helped."""

    @classmethod
    @abstractmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        """The parameters that cover all these symptoms, which share a service and a trigger."""

    @abstractmethod
    def summary(self) -> str: ...

    def needs(self, service: str) -> str | None:
        """What the user must supply before it can work."""
        return None


def unresolved_steps(history: History) -> Iterator[list[Exchange]]:
    """The attempts of each step that met a fault and never got a good reply."""
    for attempts in history.steps():
        if not any(attempt.ok for attempt in attempts) and any(attempt.faults for attempt in attempts):
            yield attempts


def span_ms(attempts: Sequence[Exchange]) -> float:
    last = attempts[-1]
    return round((last.reply or last.request).at_ms - attempts[0].request.at_ms, 1)


def round_up(value: float) -> int:
    """To the next of 1, 2, 5, 10, 20 and so on, so that timing noise rarely changes a parameter."""
    round_numbers: Iterator[int] = (step * 10**power for power in range(12) for step in (1, 2, 5))
    return next(number for number in round_numbers if number >= value)
