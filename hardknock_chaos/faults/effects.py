"""What a fault can do to a request, as data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, Request, Response

WARNING = "warning"
"""The code of a fault's event that only told the agent of trouble to come, as a token's lifetime does."""
REFUSED = "refused"
"""The code of a fault's event that refused a connection."""


@dataclass(frozen=True)
class Effect:
    """What the gateway is to do. `detail` is what the timeline says of it."""

    detail: str

    @property
    def counts_events(self) -> bool:
        """Whether it must get a stream one whole event at a time."""
        return False


@dataclass(frozen=True)
class Respond(Effect):
    """Answer in the service's place."""

    response: Response
    permanent: bool = False
    tools: list[str] | None = None
    code: str | None = None
    """What the error stands for, where its status does not say."""
    at_once: bool = False
    """It comes from a limiter in front of the service, so no fault that slows the service delays it."""

    def __post_init__(self) -> None:
        if not isinstance(self.response.headers, tuple):
            raise TypeError('A Response takes its headers as a tuple of pairs: (("name", "value"),)')


@dataclass(frozen=True)
class Avoided(Effect):
    """Do nothing: the agent has kept clear of the fault by its own care, and that counts as meeting it."""


@dataclass(frozen=True)
class Admit(Effect):
    """Let through a request that is under a limit, and keep it in flight for `at_least` seconds."""

    release: Callable[[], None]
    """Called once, when the request is no longer in flight."""
    settle: Callable[[ReplyInfo | None, float], None]
    """Called once after that, with what the service's reply said and the seconds since the agent started."""
    at_least: float = 0.0


@dataclass(frozen=True)
class Hold(Effect):
    """Keep the reply, or each of its events, back for a time."""

    seconds: float
    each_event: bool = False

    @property
    def counts_events(self) -> bool:
        return self.each_event


@dataclass(frozen=True)
class ChangeRequest(Effect):
    """Send the service another request."""

    request: Request
    tools: list[str] | None = None


@dataclass(frozen=True)
class HideTools(Effect):
    """Take tools out of an MCP tool list. It fires only if the list held one of them."""

    is_dropped: Callable[[str], bool]


@dataclass(frozen=True)
class Sever(Effect):
    """Break the connection before the request reaches the service."""

    resets: bool = False
    """With a TCP reset, and not an orderly close."""
    code: str | None = None


@dataclass(frozen=True)
class Swallow(Effect):
    """Neither pass the request on nor answer it, and leave the connection open."""


@dataclass(frozen=True)
class LoseReply(Effect):
    """Let the service finish, then break the connection with nothing sent."""


@dataclass(frozen=True)
class Interrupt(Effect):
    """Stop a reply after so many events. It fires only if the stream had more to say."""

    after_events: int

    @property
    def counts_events(self) -> bool:
        return True


@dataclass(frozen=True)
class Cut(Interrupt):
    """End the stream, cleanly or by breaking the connection."""

    aborts: bool = False
    last_event: bytes = b""


@dataclass(frozen=True)
class FallSilent(Interrupt):
    """Send nothing more but heartbeats, with the connection open."""

    keepalive: float | None = None
    resume_after: float | None = None


@dataclass(frozen=True)
class Garble(Effect):
    """Rewrite a JSON reply, or the events of a stream. It fires only if `rewrite` returns something."""

    rewrite: Callable[[Any], bytes | None]
    once: bool = False


@dataclass(frozen=True)
class Rewrite(Garble):
    """Rewrite a reply into another that is just as valid."""


@dataclass(frozen=True)
class AskAndRewrite(Rewrite):
    """Rewrite the reply to another request, which the service gets in the place of the agent's."""

    request: Request = field(kw_only=True)


@dataclass(frozen=True)
class Reshape(Effect):
    """Change what a model's reply says. It fires only if the reply is whole and `change` returns True.

    `change` edits the reply's documents in place. It also gets those of a stream that is still going, and
    must then leave alone the opening events which it would leave alone in the end."""

    change: Callable[[list[JsonObject]], bool]
    code: str | None = None
    """What is wrong with the reply, if an agent cannot use it."""


@dataclass(frozen=True)
class Slice(Effect):
    """Send the body in small pieces, which split its characters and events."""

    if_split: str
    """The `detail`, once a character has been split."""


@dataclass(frozen=True)
class AddEvents(Effect):
    """Put events that say nothing between those of a stream."""

    @property
    def counts_events(self) -> bool:
        return True


@dataclass(frozen=True)
class WriteToStderr(Effect):
    """Have a stdio server write this to stderr before it answers."""

    text: bytes


@dataclass(frozen=True)
class ReplaceBody(Effect):
    """Put `body` in the place of a successful reply's, or `event` in the place of a whole stream."""

    body: bytes
    event: bytes


@dataclass(frozen=True)
class Act(Effect):
    """Something done to the trial itself, before the request goes on."""


@dataclass(frozen=True)
class RunCommand(Act):
    """Run a command in the worktree."""

    command: str | tuple[str, ...]
    may_undo: bool = False
    """The agent may overwrite what it changes."""


@dataclass(frozen=True)
class SignalAgent(Act):
    """Send the agent a signal, and perhaps start it again when it has ended."""

    signal: str
    restart: bool = False


def code_of(effect: Effect) -> str | None:
    """What a history stores of the effect, so that a reflex need not know which kind of fault had it."""
    codes: dict[type, str] = {
        Cut: "cut",
        Swallow: "silence",
        FallSilent: "silence",
        Garble: "bad_body",
        ReplaceBody: "bad_body",
    }
    return effect.code if isinstance(effect, Respond | Reshape | Sever) else codes.get(type(effect))
