"""What every fault has: a target, a schedule and a way to strike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from hardknock_chaos.common import seeds
from hardknock_chaos.common.settings import Count, Duration, Match, Positive, Settings, Share
from hardknock_chaos.faults.effects import Effect
from hardknock_chaos.faults.wording import Unsaid
from hardknock_chaos.history import History, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo

Form = Literal["url", "start", "script", "stdio", "program", "tcp"]
HTTP_FORMS: frozenset[Form] = frozenset({"url", "start", "script"})


@dataclass(frozen=True)
class Target:
    """What a fault can know of its service before the run."""

    form: Form
    protocol: str | None = None

    @property
    def may_be_mcp(self) -> bool:
        return self.form == "stdio" or (self.form in ("url", "start") and self.protocol in (None, "mcp"))


@dataclass(frozen=True)
class FaultContext:
    """The circumstances of one strike."""

    elapsed: float
    nonce: int
    """A seed of this fault, step and attempt."""
    memory: dict[str, Any]
    """The fault's own, for the length of the trial."""

    def draw(self, purpose: str) -> float:
        return seeds.draw(self.nonce, purpose)


class Fault(Settings, ABC):
    forms: ClassVar[frozenset[Form]]
    """The forms of service that it can strike."""
    happens_once: ClassVar[bool] = False
    """It is one event in a trial, such as the death of a credential, and cannot recur at every step."""

    kind: str
    service: str | None = None
    """The service to strike; it may be left out when there is only one."""
    match: Match | None = None
    """Which requests to strike: every one by default, and for MCP only `tools/call`."""
    at: Positive = 1
    """The matching step at which it starts. A retry is not a new step."""
    until: Positive | None = None
    """The last matching step that it strikes."""
    after: Duration = 0.0
    """It does not start until the agent has run this long."""
    times: Count | None = None
    """It ends after hitting this many requests, retries included; 0 is no fault."""
    duration: Duration | None = None
    """It ends this long after its first hit."""
    per: Literal["trial", "step"] = "trial"
    """With `step`, `times` counts the attempts of every step separately."""
    probability: Share = 1.0
    """The chance of hitting each request while it is active."""

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        if self.until is not None and self.until < self.at:
            raise ValueError(f"`until: {self.until}` comes before `at: {self.at}`\nRaise `until`.")
        return self

    @abstractmethod
    def strike(self, call: Call, moment: FaultContext) -> Effect | None:
        """The effect on a request that the schedule has picked, or None to leave it alone."""

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        """What follows "holds with". It takes out the settings that it names; a report lists the rest."""
        return ""

    def objection(self, target: Target) -> str | None:
        """Why it cannot apply to this service, if it cannot."""
        if target.form in self.forms:
            return None
        return f"{self.kind} works on {', '.join(sorted(self.forms))} services, not on a {target.form} one"

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that are set, as JSON."""
        return self.model_dump(mode="json", exclude_unset=True)

    @property
    def is_off(self) -> bool:
        """Its settings ask for nothing, which counts as exercised: the zero rung of a ladder."""
        return self.times == 0 or self.probability == 0

    @property
    def chosen_steps(self) -> list[str]:
        """The keys by which the user said which steps it strikes."""
        keys: list[str] = [key for key in ("at", "until", "after", "per") if key in self.model_fields_set]
        return [] if keys == ["until"] else keys

    @property
    def is_bounded(self) -> bool:
        """It ends, so a trial may take steps that it does not strike."""
        return self.happens_once or self.times is not None or self.duration is not None

    @property
    def counts_steps(self) -> bool:
        """A claim about it says at which steps it was tried."""
        return True

    @property
    def is_narrowed(self) -> bool:
        """Some of its service's calls are no steps of its."""
        return self.match is not None

    def is_a_step(self, request: Requested) -> bool:
        """Whether `at` counts a step that begins with this request."""
        return request.service == self.service and self.matches(request)

    @property
    def can_strike_each_step(self) -> bool:
        """With `per: step`, one trial tries it at many steps."""
        return self.times is not None and self.duration is None and not self.happens_once

    @property
    def calls_for_waiting(self) -> bool:
        """Its error stands for trouble that lasts a time, which no instant retry would clear."""
        return False

    def moved(self, first: int, last: int | None) -> Self:
        """At one step, or at each of several. With no `last`, at every step from `first` on."""
        keys: dict[str, Any] = {} if first == 1 else {"at": first}
        if last != first:
            keys |= {"per": "step"} | ({} if last is None else {"until": last})
        return self.model_copy(update=keys)

    @property
    def strikes_housekeeping(self) -> bool:
        return self.match is not None and self.match.method is not None

    def matches(self, asked: RequestInfo | Requested) -> bool:
        if asked.housekeeping and not self.strikes_housekeeping:
            return False
        return self.match is None or self.match.fits(asked.method, asked.path, asked.tool, asked.model)

    def pursues(self, call: Call, memory: dict[str, Any]) -> bool:
        """Whether an earlier strike dooms this request too, although it does not match."""
        return False

    def position(self, call: Call, matching_step: int) -> int:
        """The number that `at` is compared with."""
        return matching_step

    def steps_in(self, history: History) -> int:
        """The highest `at` that would strike in a trial with this history."""
        return len({request.step for request in history.of(Requested) if self.is_a_step(request)})

    def doubt(self, memory: dict[str, Any]) -> str | None:
        """Why, once the agent has ended, it cannot be known whether it struck all that it should."""
        return None

    def announces(self, tool_calls: int, elapsed: float) -> bool:
        """Whether an MCP client should by now have been told that the tool list changed."""
        return False

    def unexercised_hint(self) -> str:
        """What had to happen for it to fire."""
        return "no request matched" if self.at == 1 else f"the agent never reached matching step {self.at}"

    def _no_reply(self, was: str) -> str:
        return f"no reply{'' if self.at == 1 else f' from matching step {self.at} on'} {was}"
