"""A request together with the events that concern it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from hardknock_chaos.history.events import Event, Fired, Forwarded, Reacted, Replied, Requested

SLACK_MS = 100
"""A reply is stamped just after the agent can read it, so a punctual retry can look a little early."""
_MAX_PAIRED = 64
# Gemini refuses a credential with 400, and Bedrock with 403.
_REFUSALS = ("API_KEY_INVALID", "ExpiredTokenException", "UnrecognizedClientException", "ApiKeyRefused")


def refuses_credential(status: int | None, error: str | None) -> bool:
    return status == 401 or error in _REFUSALS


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
    def number(self) -> int:
        """The request's place in the order of arrival."""
        return self.request.request

    @property
    def ok(self) -> bool:
        return self.reply is not None and self.reply.ok

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None

    @property
    def asks_a_model(self) -> bool:
        """Whether it asks for a generation."""
        return self.request.tools_offered is not None

    @property
    def sendings(self) -> list[Try]:
        """The request itself and a reflex's resends. What goes to a fallback is an exchange of its own."""
        first, later = self.tries[0], pairwise(self.tries)
        return [
            first,
            *(now for then, now in later if then.replaced_by and then.replaced_by.action != "fall_back"),
        ]

    @property
    def calls_tools(self) -> bool:
        return bool(self.reply and self.reply.tool_calls)

    @property
    def credential_refused(self) -> bool:
        return self.reply is not None and refuses_credential(self.reply.status, self.reply.error)

    @property
    def session_gone(self) -> bool:
        return self.status == 404 and self.request.session is not None

    @property
    def turned_away(self) -> bool:
        said_so = self.reply is not None and self.reply.turned_away
        return said_so or self.status == 429 or self.credential_refused or self.session_gone

    @property
    def times_done(self) -> int:
        """How often the request may have had its effect."""
        return sum(each.forwards for each in self.tries if not (each.replaced_by or self).turned_away)

    @property
    def call(self) -> str:
        request = self.request
        if request.endpoint == "websocket":
            return "the WebSocket handshake"
        if request.tool:
            return f"the tool {request.tool}"
        if request.result_of:
            return f"the result of the tool {request.result_of}"
        return f"{request.method} {request.path or ''}".strip()

    @property
    def label(self) -> str:
        return f"{self.call} on {self.request.service}"


def exchanges_in(events: Sequence[Event]) -> list[Exchange]:
    by_id = {event.request: Exchange(event) for event in events if isinstance(event, Requested)}
    for event in events:
        if isinstance(event, Fired) and event.request is not None:
            by_id[event.request].faults.append(event)
            by_id[event.request].tries[-1].was_hit = True
        elif isinstance(event, Forwarded):
            by_id[event.request].forwards.append(event)
            by_id[event.request].tries[-1].forwards += not by_id[event.request].request.result_of
        elif isinstance(event, Reacted) and event.request is not None and event.replaces_an_attempt:
            by_id[event.request].tries[-1].replaced_by = event
            by_id[event.request].tries.append(Try())
        elif isinstance(event, Replied):
            by_id[event.request].reply = event
    return list(by_id.values())


def times_done_by(
    exchanges: Iterable[Exchange], times_done: Callable[[Exchange], int] = lambda each: each.times_done
) -> int:
    """How often these equal requests may have had their effect. One Idempotency-Key has it once."""
    reached = [each for each in exchanges if times_done(each)]
    keys = {each.request.idempotency_key for each in reached} - {None}
    return len(keys) + sum(times_done(each) for each in reached if each.request.idempotency_key is None)


def lookalikes(
    steps: Iterable[Sequence[Exchange]],
) -> Iterator[tuple[Sequence[Exchange], Sequence[Exchange]]]:
    """Pairs of an earlier and a later step, as their attempts, where the later `resembles` the earlier."""
    families: dict[tuple[str, int], list[Sequence[Exchange]]] = {}
    for attempts in steps:
        first = attempts[0].request
        family = families.setdefault((first.service, first.resembles or first.step), [])
        yield from ((earlier, attempts) for earlier in family[-_MAX_PAIRED:])
        family.append(attempts)


def in_a_row(attempts: Sequence[Exchange]) -> list[Exchange]:
    """A step's first attempt and its retries, up to the first success. Equal calls that were sent side by
    side are no retries, so each attempt must come after the end of the one before."""
    row = list(attempts[:1])
    for attempt in attempts[1:]:
        reply = row[-1].reply
        is_given_up = reply is not None and reply.ending == "abandoned"
        if reply and not reply.ok and (is_given_up or attempt.request.at_ms > reply.at_ms - SLACK_MS):
            row.append(attempt)
    return row


def waits_between(attempts: Sequence[Exchange]) -> list[float]:
    """The milliseconds from the end of each attempt to the start of the next."""
    return [
        max(0, retry.request.at_ms - each.reply.at_ms) for each, retry in pairwise(attempts) if each.reply
    ]
