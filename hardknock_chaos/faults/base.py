"""The interface of a fault."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from hardknock_chaos.common import seeds
from hardknock_chaos.common.units import counted, exact_duration, exact_size
from hardknock_chaos.faults.common_keys import CommonKeys
from hardknock_chaos.faults.effects import Effect
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.recognise import model_protocols

Form = Literal["url", "start", "script", "stdio", "program", "tcp"]
HTTP_FORMS: frozenset[Form] = frozenset({"url", "start", "script"})

Unsaid = dict[str, Any]
"""The settings that have not been put into words yet. A value may be a ladder's text, such as "up to 4"."""


@dataclass(frozen=True)
class Target:
    """What a fault can know of its service before the run."""

    form: Form
    protocol: str | None = None
    has_token_endpoint: bool = False

    def lack_of_a_model(self, needed_by: str) -> str | None:
        """The objection of a fault that needs a model, if the service surely is none."""
        if self.form in HTTP_FORMS and (self.protocol is None or self.protocol in model_protocols()):
            return None
        return f"{needed_by} needs a model, and this service speaks {self.protocol or 'mcp'}"

    @property
    def may_be_mcp(self) -> bool:
        return self.form == "stdio" or (self.form in ("url", "start") and self.protocol in (None, "mcp"))


@dataclass(frozen=True)
class FaultContext:
    """The circumstances of one strike."""

    elapsed: float
    """Seconds since the agent started."""
    nonce: int
    """A seed of this fault, step and attempt."""
    memory: dict[str, Any]
    """The fault's own state, which lasts for one trial."""
    date: float = 0.0
    """Seconds since 1970, by the trial's clock."""

    def draw(self, purpose: str) -> float:
        """A number in [0, 1) that the same seed gives again."""
        return seeds.draw(self.nonce, purpose)


class Fault(CommonKeys, ABC):
    """One kind of failure. A subclass declares its `kind` and its own keys, and implements `strike`."""

    forms: ClassVar[frozenset[Form]] = HTTP_FORMS
    """The forms of service that the fault can strike."""
    sort_order: ClassVar[int]
    """A built-in fault's place in the reference."""

    @abstractmethod
    def strike(self, call: Call, context: FaultContext) -> Effect | None:
        """The effect on a request that the schedule has picked, or None to leave it alone."""

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        """The words that follow "holds with". Pop the settings that they name: a report lists the rest."""
        return ""

    @staticmethod
    def status_of(settings: Unsaid) -> int | None:
        """The status of its errors, if a report may count them, as in "survives 3 consecutive 429s"."""
        return None

    def objection(self, target: Target) -> str | None:
        """Why the fault cannot strike this service, or None if it can."""
        if self.match and self.match.token_endpoint and not target.has_token_endpoint:
            return "only a service with `auth.secret_env` has a token endpoint in the gateway"
        if target.form in self.forms:
            return None
        return f"{self.kind} works on {', '.join(sorted(self.forms))} services, not on a {target.form} one"

    @property
    def calls_for_waiting(self) -> bool:
        """Whether the error stands for an outage that lasts a time, which no instant retry would clear."""
        return False

    def unexercised_hint(self) -> str:
        """Why the fault never fired in a trial."""
        if self.match and self.match.token_endpoint and self.at == 1 and not self.after:
            return (
                "the agent never asked for a new token, so add a fault that makes it, like stale_credentials"
            )
        if self.match and self.match.larger_than is not None and self.at == 1 and not self.after:
            return f"no matching request was larger than {exact_size(self.match.larger_than)}"
        if self.after and self.at == 1:
            return f"no matching request came after {exact_duration(self.after)}"
        return "no request matched" if self.at == 1 else f"the agent never reached matching step {self.at}"

    def _hint_that_no_reply(self, was: str) -> str:
        return f"no reply{'' if self.at == 1 else f' from matching step {self.at} on'} {was}"


def never_end(faults: Iterable[Fault]) -> bool:
    """Whether these faults go on for good, so that trying again is of no use."""
    return not any(fault.is_bounded or fault.probability < 1 for fault in faults)


def after_events_in_words(unsaid: Unsaid) -> str:
    events = unsaid.pop("after_events", None)
    return "" if events is None else f" after {counted(events, 'event')}"
