"""The keys that every fault has, and which steps they pick."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import model_validator

from hardknock_chaos.common.settings import Count, Duration, Match, Positive, Settings, Share, Size
from hardknock_chaos.faults.effects import Effect
from hardknock_chaos.history import Fired, History, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo


class Harsher(Enum):
    """The order of a field's ladder, as in `Annotated[int, Harsher.WHEN_MORE]`. With none, it is unknown."""

    WHEN_MORE = auto()
    WHEN_LESS = auto()
    NEVER = auto()
    """The values are codes. One says nothing of another, so they cannot be searched."""


class FaultMatch(Match):
    """Which requests are meant. All the keys that are given must fit, and each text is a glob."""

    larger_than: Size | None = None
    """The request's body is larger than this, such as `4KB`. An agent that shrinks it gets through."""
    token_endpoint: bool = False
    """The gateway's endpoint for [renewing a stand-in](services.md#keeping-the-real-key-from-the-agent), in
    place of the service itself."""


class CommonKeys(Settings):
    """A fault's target and schedule. Few faults override these methods, and plugins may not rely on them."""

    happens_once: ClassVar[bool] = False
    """The fault is one event in a trial, such as a credential's expiry, and cannot recur at each step."""

    kind: str
    service: str | None = None
    """The service to strike; it may be left out when there is only one."""
    match: FaultMatch | None = None
    """Which requests to strike: every one by default, and for MCP only a tool's call and its result."""
    at: Positive = 1
    """The matching step at which it starts. A retry is not a new step."""
    until: Positive | None = None
    """The last matching step that it strikes."""
    after: Duration = 0.0
    """It does not start until the agent has run this long."""
    times: Annotated[Count | None, Harsher.WHEN_MORE] = None
    """It ends after hitting this many requests, retries included; 0 is no fault."""
    duration: Annotated[Duration | None, Harsher.WHEN_MORE] = None
    """It ends this long after its first hit."""
    per: Literal["trial", "step"] = "trial"
    """With `step`, `times` counts the attempts of every step separately."""
    probability: Annotated[Share, Harsher.WHEN_MORE] = 1.0
    """The chance of hitting each request while it is active."""

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        if self.until is not None and self.until < self.at:
            raise ValueError(f"`until: {self.until}` comes before `at: {self.at}`\nRaise `until`.")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        """The keys that are set, as JSON."""
        return self.model_dump(mode="json", exclude_unset=True)

    @property
    def is_off(self) -> bool:
        """Whether the settings ask for no fault, as a ladder's zero does. That counts as exercised."""
        return self.times == 0 or self.probability == 0

    @property
    def chosen_steps(self) -> list[str]:
        """The keys by which the user said which steps it strikes."""
        keys: list[str] = [key for key in ("at", "until", "after", "per") if key in self.model_fields_set]
        return [] if keys == ["until"] else keys

    @property
    def is_bounded(self) -> bool:
        """Whether the fault ends, so that a trial may take steps that it does not strike."""
        return self.happens_once or self.times is not None or self.duration is not None

    @property
    def earliest(self) -> float:
        """The seconds that the agent must have run before the fault can strike."""
        return self.after

    def forced_wait(self, steps: int) -> float:
        """The seconds for which the fault may keep a sound agent of so many steps from its work. An outage
        counts twice, since a wait that doubles can outlast it by as much again."""
        return 0.0 if self.is_off else 2 * (self.duration or 0)

    @property
    def counts_steps(self) -> bool:
        """Whether a claim about the fault says at which steps it was tried."""
        return True

    @property
    def is_narrowed(self) -> bool:
        """Whether only some of the service's calls count as steps."""
        return self.match is not None

    def is_a_step(self, request: Requested) -> bool:
        """Whether `at` counts a step that begins with this request."""
        return request.service == self.service and self.matches(request)

    @property
    def can_strike_each_step(self) -> bool:
        """Whether `per: step` lets one trial try the fault at many steps."""
        return self.times is not None and self.duration is None and not self.happens_once

    @property
    def can_be_aimed(self) -> bool:
        """Whether it does the same with a narrower `match`."""
        return True

    @property
    def restarts_agent(self) -> bool:
        return False

    @property
    def refuses_connections(self) -> bool:
        """Whether it must be asked about each connection that the agent tries, as a call of that method."""
        return False

    def moved(self, first: int, last: int | None) -> Self:
        """A copy that strikes each step from `first` to `last`, or to the end if `last` is None."""
        keys: dict[str, Any] = {} if first == 1 else {"at": first}
        if last != first:
            keys |= {"per": "step"} | ({} if last is None else {"until": last})
        return self.model_copy(update=keys)

    @property
    def strikes_housekeeping(self) -> bool:
        return self.match is not None and (self.match.method is not None or self.match.token_endpoint)

    def matches(self, asked: RequestInfo | Requested) -> bool:
        is_named = asked.signs_in and self.match is not None and self.match.path is not None
        if asked.housekeeping and not (self.strikes_housekeeping or is_named):
            return False
        if (match := self.match) is None:
            return True
        if match.token_endpoint != (asked.endpoint == "token"):
            return False
        is_large = match.larger_than is None or asked.size > match.larger_than
        methods = (asked.method, "tools/call") if asked.result_of else (asked.method,)
        tool = asked.tool or asked.result_of
        return is_large and any(match.fits(method, asked.path, tool, asked.model) for method in methods)

    def pursues(self, call: Call, memory: dict[str, Any]) -> bool:
        """Whether an earlier strike dooms this request too, although it does not match."""
        return False

    def follow_up(self, call: Call) -> Effect | None:
        """The effect on a request that only an earlier strike can have caused. No schedule holds it back."""
        return None

    @property
    def strikes_tool_calls(self) -> bool:
        """Whether its steps are only the replies in which a model calls a tool."""
        return False

    def position(self, call: Call, matching_step: int) -> int:
        """The number that `at` is compared with."""
        return matching_step

    def steps_in(self, history: History) -> int:
        """The highest `at` that would strike in a trial with this history."""
        own = (each for each in history.exchanges() if self.is_a_step(each.request))
        return len({each.request.step for each in own if each.calls_tools or not self.strikes_tool_calls})

    def untried(self, hits: Sequence[Fired]) -> str | None:
        """A clause on what the fault is there to try, if these hits in one trial did not try it."""
        return None

    def doubt(self, memory: dict[str, Any]) -> str | None:
        """Why it is unknown, once the agent has ended, whether the fault struck all that it should."""
        return None

    def announces(self, tool_calls: int, elapsed: float) -> bool:
        """Whether an MCP client should by now have been told that the tool list changed."""
        return False
