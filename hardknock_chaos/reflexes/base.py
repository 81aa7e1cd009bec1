"""The interface of a reflex."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from hardknock_chaos.common.settings import Settings
from hardknock_chaos.history import Action, History
from hardknock_chaos.protocols.dialect import is_transient, phrase
from hardknock_chaos.reflexes.symptoms import Symptom, unsafe_calls

_ENDINGS = {"cut": "a reply cut short", "lost": "a dropped connection", "silent": "silence"}


@dataclass(frozen=True)
class AttemptOutcome:
    """What the wire shows of one attempt. A reflex knows no more in a trial than it would in production."""

    ending: Literal["whole", "cut", "lost", "silent"]
    status: int | None = None
    error: str | None = None
    permanent: bool = False
    retry_after_ms: float | None = None
    is_stream: bool = False
    on_stdio: bool = False
    internal_error: bool = False
    """Under a successful status, the reply says that the service itself failed."""
    credential_refused: bool = False
    session_gone: bool = False
    missing_tool: str | None = None

    @property
    def turned_away(self) -> bool:
        """Whether the answer itself says that the call had no effect."""
        return self.status == 429 or self.credential_refused or self.session_gone or bool(self.missing_tool)

    @property
    def server_died(self) -> bool:
        return self.on_stdio and self.ending == "lost"

    @property
    def may_pass(self) -> bool:
        """Whether this is an error that waiting may mend."""
        return (is_transient(self.status) or self.internal_error) and not self.permanent

    def __str__(self) -> str:
        if self.status and self.status >= 400:
            return f"{self.status} {phrase(self.status)}"
        return "an unknown tool" if self.missing_tool else self.error or _ENDINGS.get(self.ending, "a reply")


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
        """Whether the strategy is worth proposing for such a service."""
        return True

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str | None:
        """What the user must change before the strategy can work."""
        if resources.form in ("program", "tcp"):
            return f"this retry in the agent itself: no reflex runs on a {resources.form} service"
        if unsafe := unsafe_calls(symptoms):
            return (
                f"{', '.join(unsafe)} listed in `services.{resources.service}.safe_to_repeat` "
                "if it does no harm twice, or else an Idempotency-Key on it that the service honours"
            )
        return None

    def patience_ms(self, used: int, *, streaming: bool) -> float | None:
        """How long a silence may last before the attempt is given up."""
        return None

    def restarts(self, exit_code: int | None, used: int) -> bool:
        """Whether to start the agent again, for a symptom of no service. A hung agent has no exit code."""
        return False
