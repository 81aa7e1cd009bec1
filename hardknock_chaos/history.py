"""What happened in a trial, as a list of events.

Scheduling, breaking and judging meet only here: the gateway and the trial write events, and verdicts,
findings, proposals and timelines read nothing else. Checks get the same events as JSON Lines, and the
evidence stores them, so a field may be added but never renamed or removed.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import ClassVar, Literal, TypeVar

Source = Literal["service", "fault", "gateway", "recording"]
Ending = Literal["whole", "cut", "lost", "abandoned"]
Action = Literal["resend", "refresh", "reconnect", "fall_back", "list_tools", "restart"]
SLACK_MS = 100
"""A reply is stamped just after the agent can read it, so a punctual retry can look a little early."""


@dataclass(slots=True, kw_only=True)
class Event:
    type: ClassVar[str]
    at_ms: float = 0.0
    """Milliseconds since the agent started."""


@dataclass(slots=True, kw_only=True)
class Requested(Event):
    """A request arrived at the gateway."""

    type = "request"
    request: int
    service: str
    step: int
    attempt: int
    method: str
    path: str | None = None
    tool: str | None = None
    model: str | None = None
    digest: str = ""
    """Equal for requests that ask for the same thing."""
    credential: int | None = None
    """Which of the trial's distinct credentials was presented: 1 for the first seen, and so on."""
    session: int | None = None
    idempotency_key: int | None = None
    safe_to_repeat: bool = False
    housekeeping: bool = False
    """Part of the protocol, such as an MCP handshake, rather than of the work."""
    tools_offered: list[str] | None = None
    protocol: str | None = None


@dataclass(slots=True, kw_only=True)
class Forwarded(Event):
    """The request reached the service, and so may have had its effect."""

    type = "forward"
    request: int


@dataclass(slots=True, kw_only=True)
class Fired(Event):
    """A fault took effect."""

    type = "fault"
    fault: int
    kind: str
    detail: str
    request: int | None = None
    delay_ms: float | None = None
    tools: list[str] | None = None
    """The tools that it took away."""


@dataclass(slots=True, kw_only=True)
class Announced(Event):
    """An MCP client was told that the tool list has changed."""

    type = "announcement"
    service: str


@dataclass(slots=True, kw_only=True)
class Spared(Event):
    """A request was up for a fault's draw, and was not hit."""

    type = "spared"
    fault: int
    request: int | None = None


@dataclass(slots=True, kw_only=True)
class Forestalled(Event):
    """A fault was due on a request, and another of the profile left it nothing to strike."""

    type = "forestalled"
    fault: int
    by: int
    request: int


@dataclass(slots=True, kw_only=True)
class Reacted(Event):
    """A reflex met a failure. The agent sees only the last attempt at a request, which is its `Replied`."""

    type = "reflex"
    reflex: str
    action: Action
    outcome: Literal["fired", "refused", "failed", "accepted"] = "fired"
    """It acted; it held back, as the call may have had its effect; it could not act; or the service took
    the credential that it had got."""
    after: str = ""
    """The failure, in words."""
    request: int | None = None
    attempt: int | None = None
    status: int | None = None
    wait_ms: float | None = None
    turned_away: bool = False
    """The attempt's answer said that it had no effect."""
    permanent: bool = False

    @property
    def replaces_an_attempt(self) -> bool:
        return self.outcome == "fired" and self.attempt is not None


@dataclass(slots=True, kw_only=True)
class Replied(Event):
    """A request ended, with or without an answer."""

    type = "reply"
    request: int
    source: Source
    ending: Ending
    ok: bool
    """A whole, successful reply reached the agent."""
    status: int | None = None
    error: str | None = None
    retry_after_ms: float | None = None
    permanent: bool = False
    """Sending the same request again cannot succeed."""
    upstream_trouble: bool = False
    """The service really gave no usable answer or, if it is outside the harness's control, 429 or 5xx."""
    own_service: bool = False
    """That trouble came from a service that the harness started."""
    events: int | None = None
    model: str | None = None
    tool_calls: list[str] | None = None
    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(slots=True, kw_only=True)
class Printed(Event):
    type = "output"
    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(slots=True, kw_only=True)
class Exited(Event):
    """The agent ended: by itself, or because its time ran out."""

    type = "exit"
    exit_code: int | None
    """Negative for a signal; None when it timed out."""


@dataclass(slots=True, kw_only=True)
class Billed(Event):
    """A model did work, whatever then became of its reply."""

    type = "usage"
    service: str
    request: int | None = None
    asked: str | None = None
    answered: str | None = None
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """The reply did not say, so the tokens are guessed from sizes."""
    cost: float | None = None


@dataclass(slots=True, kw_only=True)
class Changed(Event):
    """What the agent's patch touches."""

    type = "change"
    paths: list[str]


@dataclass(slots=True, kw_only=True)
class AskedForHelp(Event):
    """The task's pattern matched this line of the agent's output."""

    type = "help"
    text: str


@dataclass(slots=True, kw_only=True)
class Checked(Event):
    type = "check"
    name: str
    outcome: Literal["accepted", "rejected", "broken"]
    always: bool = False
    exit_code: int | None = None
    output: str = ""


@dataclass(slots=True, kw_only=True)
class Noted(Event):
    """Something that the harness saw. With `spoils`, the trial cannot be held for or against the agent."""

    type = "note"
    text: str
    spoils: Literal["inconclusive", "error"] | None = None
    request: int | None = None


_KINDS = (
    Requested,
    Forwarded,
    Fired,
    Announced,
    Spared,
    Forestalled,
    Reacted,
    Replied,
    Printed,
    Exited,
    Billed,
    Changed,
    AskedForHelp,
    Checked,
    Noted,
)
_EVENTS: dict[str, type[Event]] = {kind.type: kind for kind in _KINDS}
AnyEvent = TypeVar("AnyEvent", bound=Event)
KEYS = {kind.type: ("type", *(key.name for key in fields(kind))) for kind in _KINDS}
_encode = json.JSONEncoder(check_circular=False).encode


def _as_dict(event: Event) -> dict[str, object]:
    return {key: getattr(event, key) for key in KEYS[event.type]}


@dataclass(slots=True)
class Try:
    """One of the gateway's attempts at a request. Without a reflex there is just one."""

    was_hit: bool = False
    forwards: int = 0
    replaced_by: Reacted | None = None


@dataclass(slots=True)
class Exchange:
    """One request with all that became of it."""

    request: Requested
    faults: list[Fired] = field(default_factory=list)
    forwards: list[Forwarded] = field(default_factory=list)
    reply: Replied | None = None
    tries: list[Try] = field(default_factory=lambda: [Try()])

    @property
    def ok(self) -> bool:
        return self.reply is not None and self.reply.ok

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None

    @property
    def credential_refused(self) -> bool:
        # Gemini refuses a bad key with 400.
        return self.reply is not None and (self.reply.status == 401 or self.reply.error == "API_KEY_INVALID")

    @property
    def session_gone(self) -> bool:
        return self.status == 404 and self.request.session is not None

    @property
    def turned_away(self) -> bool:
        return self.status == 429 or self.credential_refused or self.session_gone

    @property
    def effects(self) -> int:
        """How often it may have had its effect."""
        return sum(each.forwards for each in self.tries if not (each.replaced_by or self).turned_away)

    @property
    def label(self) -> str:
        request = self.request
        what = (
            f"the tool {request.tool}" if request.tool else f"{request.method} {request.path or ''}".strip()
        )
        return f"{what} on {request.service}"


def effects_of(exchanges: Iterable[Exchange]) -> int:
    """How often these equal requests may have had their effect. One Idempotency-Key has it once."""
    reached = [each for each in exchanges if each.effects]
    keys = {each.request.idempotency_key for each in reached} - {None}
    return len(keys) + sum(each.effects for each in reached if each.request.idempotency_key is None)


class History:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = list(events)

    def of(self, kind: type[AnyEvent]) -> Iterator[AnyEvent]:
        return iter([event for event in self.events if isinstance(event, kind)])

    def exchanges(self) -> list[Exchange]:
        by_id = {event.request: Exchange(event) for event in self.of(Requested)}
        for event in self.events:
            if isinstance(event, Fired) and event.request is not None:
                by_id[event.request].faults.append(event)
                by_id[event.request].tries[-1].was_hit = True
            elif isinstance(event, Forwarded):
                by_id[event.request].forwards.append(event)
                by_id[event.request].tries[-1].forwards += 1
            elif isinstance(event, Reacted) and event.request is not None and event.replaces_an_attempt:
                by_id[event.request].tries[-1].replaced_by = event
                by_id[event.request].tries.append(Try())
            elif isinstance(event, Replied):
                by_id[event.request].reply = event
        return list(by_id.values())

    def steps(self, exchanges: Iterable[Exchange] | None = None) -> list[list[Exchange]]:
        """The attempts of each step, in the order in which the steps began."""
        attempts: dict[tuple[str, int], list[Exchange]] = {}
        for exchange in exchanges or self.exchanges():
            attempts.setdefault((exchange.request.service, exchange.request.step), []).append(exchange)
        return list(attempts.values())

    def last_exit(self) -> Exited | None:
        """An agent that was restarted has several."""
        return next((event for event in reversed(self.events) if isinstance(event, Exited)), None)

    def waiting_out(self) -> Replied | None:
        """The refusal whose Retry-After the agent was obeying when its time ran out, if it was."""
        killed = self.last_exit()
        if killed is None or killed.exit_code is not None:
            return None
        work = [each for each in self.exchanges() if not each.request.housekeeping]
        if not work or (last := work[-1].reply) is None:
            return None
        if last.at_ms + (last.retry_after_ms or 0) <= killed.at_ms or not last.retry_after_ms:
            return None
        sent = work[-1].request
        earlier = (each.reply for each in work[:-1] if each.request.service == sent.service)
        was_hasty = any(
            reply.at_ms - SLACK_MS < sent.at_ms < reply.at_ms + reply.retry_after_ms - SLACK_MS
            for reply in earlier
            if reply and reply.retry_after_ms
        )
        return None if was_hasty else last

    def as_dicts(self) -> list[dict[str, object]]:
        return [_as_dict(event) for event in self.events]

    def to_jsonl(self) -> str:
        return "".join([_encode(_as_dict(event)) + "\n" for event in self.events])

    @classmethod
    def from_jsonl(cls, text: str) -> "History":
        rows = json.loads(f"[{','.join(text.splitlines())}]")
        return cls(_EVENTS[row.pop("type")](**row) for row in rows)
