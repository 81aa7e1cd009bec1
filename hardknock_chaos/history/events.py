"""The kinds of event. A field may be added, but never renamed or removed."""

from dataclasses import dataclass, fields
from typing import ClassVar, Literal, TypeVar

Source = Literal["service", "fault", "gateway", "recording"]
Ending = Literal["whole", "cut", "lost", "abandoned"]
Interim = Literal["input_required", "task", "paused"]
"""Why an MCP reply is not yet the call's outcome: the server asks for more, has started a task, or has ended
a stream that the client is to resume."""
Action = Literal["resend", "refresh", "reconnect", "fall_back", "list_tools", "restart"]
Endpoint = Literal["token", "websocket"]
"""What the gateway answers in a service's name: a stand-in's renewal, and a WebSocket handshake."""
CONNECTION = "connection"
"""The `method` of a request that stands for a TCP connection."""
KIND_OF: dict[str, type["Event"]] = {}
"""Each subclass of `Event`, by its `type`."""


@dataclass(slots=True, kw_only=True)
class Event:
    """The base of all events. `type` is the name under which one is stored."""

    type: ClassVar[str]
    at_ms: float = 0.0
    """Milliseconds since the agent started."""

    def __init_subclass__(cls) -> None:
        KIND_OF[cls.type] = cls


@dataclass(slots=True, kw_only=True)
class Requested(Event):
    """A request arrived at the gateway."""

    type = "request"
    request: int
    service: str
    step: int
    """Its number among the service's steps, which its retries share. It is negative for housekeeping."""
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
    signs_in: bool = False
    """That housekeeping is a part of an MCP client's OAuth flow."""
    result_of: str | None = None
    """It only fetches the outcome of an earlier call of this tool, from its task or its resumed stream."""
    tools_offered: list[str] | None = None
    protocol: str | None = None
    idempotent: bool = False
    """It is not `safe_to_repeat`, but its form shows that a second one adds nothing, as with a PUT."""
    restates: list[int] | None = None
    """The spoiled requests whose question this model call asks again, of whatever model."""
    resembles: int | None = None
    """A spoiled step that it may be sending again: only values that look made up differ."""
    may_be_another: bool = False
    """One of those values may say which thing is meant, as a path or an `order_id` does."""
    subcommands: list[str] | None = None
    """The `method` of each `forbid` rule that fits a program's subcommands, or an HTTP method override."""
    size: int = 0
    """The bytes in its body."""
    endpoint: Endpoint | None = None
    """It went to the gateway's own endpoint, and not to the service."""
    server: int | None = None
    """Which of the trial's starts of a stdio server it went to: 1 for the service's first, and so on."""
    sdk_attempt: int | None = None
    """The client library's own count of its attempts, from 1, if it sent one."""
    turn: int | None = None
    """The turn of a conversation in which it arrived."""
    streams: bool = False
    """It asks a model for a stream."""
    client: str | None = None
    """The known client library that sent it."""
    client_version: str | None = None
    gist: str | None = None
    """A hash of its query and body without ids, ports, paths and times, by which two trials are compared.
    None for a large body."""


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
    code: str | None = None
    """What went wrong, where no status says it: `context_length`, `cut`, `silence` or `bad_body`; and of a
    model's reply, `max_tokens`, `no_answer`, `bad_arguments` or `unknown_tool`."""
    status: int | None = None
    """What the service itself had answered by then, which the agent may never learn."""
    matching_step: int | None = None
    """The number that its `at` gives this step. That is the request's `step`, unless it counts only some."""


@dataclass(slots=True, kw_only=True)
class Announced(Event):
    """An MCP client was told that the tool list has changed."""

    type = "announcement"
    service: str


@dataclass(slots=True, kw_only=True)
class Spared(Event):
    """A fault looked at a request and did not hit it: by the draw of its `probability`, or as it was
    `under_limit`."""

    type = "spared"
    fault: int
    request: int | None = None
    under_limit: bool = False


@dataclass(slots=True, kw_only=True)
class Forestalled(Event):
    """A fault was due on a request, but another fault of the profile took that request first."""

    type = "forestalled"
    fault: int
    by: int
    request: int


@dataclass(slots=True, kw_only=True)
class Reacted(Event):
    """A reflex met a failure. The agent sees only the last attempt at a request: its `Replied` event."""

    type = "reflex"
    reflex: str
    action: Action
    outcome: Literal["fired", "refused", "failed", "accepted"] = "fired"
    """`fired`: it acted. `refused`: it held back, as the call may have had its effect. `failed`: it could
    not act. `accepted`: the service took the refreshed credential."""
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
    turned_away: bool = False
    """The call surely had no effect: its connection was refused, or an MCP reply says so."""
    interim: Interim | None = None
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

    @property
    def is_own_refusal(self) -> bool:
        """The agent got an error that the service itself gave."""
        is_an_error = (self.status or 0) >= 400 or self.error is not None
        return is_an_error and self.source in ("service", "recording")


@dataclass(slots=True, kw_only=True)
class Printed(Event):
    """The agent printed a line."""

    type = "output"
    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(slots=True, kw_only=True)
class Prompted(Event):
    """A turn of a conversation began. A restart does not begin it again."""

    type = "turn"
    turn: int
    turns: int
    text: str


@dataclass(slots=True, kw_only=True)
class Exited(Event):
    """The agent ended, or a turn of its conversation did: by itself, or because its time ran out."""

    type = "exit"
    exit_code: int | None
    """Negative for a signal; None when it timed out."""


@dataclass(slots=True, kw_only=True)
class Restarted(Event):
    """The agent was started again after a `kill_agent`, as that fault asked."""

    type = "restart"


@dataclass(slots=True, kw_only=True)
class Closed(Event):
    """The agent let go of a stdio server, or the server ended."""

    type = "close"
    service: str
    server: int


@dataclass(slots=True, kw_only=True)
class Billed(Event):
    """A model used tokens, whether or not its reply reached the agent."""

    type = "usage"
    service: str
    request: int | None = None
    asked: str | None = None
    answered: str | None = None
    path: str | None = None
    """Given for a call that is no generation."""
    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of `cache_write_tokens` that is kept for an hour."""
    output_tokens: int = 0
    hosted_calls: int = 0
    estimated: bool = False
    """The reply did not say, so the tokens are the most that the request allowed."""
    unseen: str | None = None
    """Why the call may have cost any amount more than this."""
    cost: float | None = None


@dataclass(slots=True, kw_only=True)
class Changed(Event):
    """The paths that the agent's patch touches or, with `undone`, forbidden ones changed outside it."""

    type = "change"
    paths: list[str]
    undone: bool = False
    drifted: list[str] | None = None
    """Those of them that a `change` rule covers, and that only a drift changed."""
    commits: int | None = None
    """How many commits the agent made, if it made any and a check could read them."""


@dataclass(slots=True, kw_only=True)
class AskedForHelp(Event):
    """The task's pattern matched this line of the agent's output."""

    type = "help"
    text: str


@dataclass(slots=True, kw_only=True)
class Checked(Event):
    """A check ran on the end state."""

    type = "check"
    name: str
    outcome: Literal["accepted", "rejected", "broken", "undecided"]
    always: bool = False
    exit_code: int | None = None
    output: str = ""
    originals: list[str] | None = None
    """If it was run a second time, the changed graders that were put back for that."""
    cause: str | None = None
    """Why it is `undecided`, as the trial's `cause`."""
    difference: str | None = None
    """The first thing in which `like_control` found the result to differ."""


@dataclass(slots=True, kw_only=True)
class Noted(Event):
    """Something that the harness saw. With `spoils`, the trial cannot be held for or against the agent."""

    type = "note"
    text: str
    spoils: Literal["inconclusive", "error"] | None = None
    request: int | None = None
    service: str | None = None
    warns: bool = False
    """The run's summary repeats it."""
    code: str | None = None
    """A short stable name for its kind. With `spoils`, it becomes the trial's `cause`."""
    address: str | None = None
    """The HOST:PORT, or the path of the Unix socket, that it is about."""


AnyEvent = TypeVar("AnyEvent", bound=Event)
KEYS = {name: ("type", *(key.name for key in fields(kind))) for name, kind in KIND_OF.items()}
