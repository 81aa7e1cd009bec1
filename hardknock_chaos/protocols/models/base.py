"""What the model APIs have in common, the scripted model included."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.idempotence import acts_at_the_provider
from hardknock_chaos.protocols.messages import (
    JsonObject,
    Request,
    Response,
    dig,
    encode_as_utf8,
    text_or_none,
)
from hardknock_chaos.protocols.models.conversation import Message, Unpaired, unpaired_in_turns
from hardknock_chaos.protocols.models.parts import ReplyPart, StopReason, first_half, repeat

PLACEHOLDER_KEY = "no-key"  # too short to be taken for a secret and redacted
_BYTES_PER_TOKEN = 4


class ToolCall(NamedTuple):
    """A call that the scripted model makes."""

    name: str
    arguments: JsonObject


@dataclass(frozen=True)
class Turn:
    """One reply of the scripted model: a text, a call of a tool, or several `calls` at once."""

    say: str = ""
    call: str | None = None
    arguments: JsonObject = field(default_factory=dict)
    calls: Sequence[ToolCall] = ()

    @property
    def tool_calls(self) -> Sequence[ToolCall]:
        return self.calls if self.call is None else [ToolCall(self.call, self.arguments)]


@dataclass(frozen=True)
class ScriptedReply:
    """A turn of the script, with all that a provider would send along with it."""

    turn: Turn
    number: int
    model: str
    input_tokens: int
    output_tokens: int


def words_of(text: str) -> list[str]:
    """The deltas in which the scripted model streams a text."""
    return re.findall(r"\s*\S+\s*|\s+", text)


def as_text(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False)


def halves_of(arguments: str) -> list[str]:
    """The deltas in which the scripted model streams a call's arguments. A client must join them."""
    return [first := first_half(arguments), arguments[len(first) :]]


def count_or_none(value: Any) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**40 else None


def total_or_none(usage: object, *keys: str) -> int | None:
    counts = [count for key in keys if (count := count_or_none(dig(usage, key))) is not None]
    return sum(counts) if counts else None


def names(tools: Iterable[object]) -> list[str]:
    return [name for tool in tools if (name := text_or_none(dig(tool, "name")))]


def remaining(tools: list[JsonObject], is_dropped: Callable[[str], bool]) -> list[JsonObject]:
    return [tool for tool in tools if not any(map(is_dropped, names([tool])))]


def count_runs(from_the_model: Iterable[bool]) -> int:
    """The model's turns in a conversation, where several entries in a row are one turn."""
    return sum(is_its_turn for is_its_turn, _ in groupby(from_the_model))


def prompt_tokens(request: Request) -> int:
    """The scripted model's estimate of a prompt's size."""
    return len(request.body) // _BYTES_PER_TOKEN + 1


def split_version(url: str) -> tuple[str, str]:
    """A URL without the API's version at its end, and that version, such as `/v1`."""
    found = re.search(r"/v1(?:alpha|beta)?$", urlsplit(url).path)
    return (url.removesuffix(found[0]), found[0]) if found else (url, "")


class ModelDialect(Dialect, ABC):
    """A provider's endpoint for generating replies."""

    marks_its_ending = True
    is_model = True
    counting_endpoint: str
    """How the path ends at which the provider counts a prompt's tokens."""
    call_prefix = "call"
    has_json_arguments = False
    """A tool call's arguments are always valid JSON, so they can be wrong only in their shape."""
    stream_type = "text/event-stream"
    key_variables: tuple[str, ...] = ()
    """The variables in which its SDKs look for a key. One is enough, and every client reads the first."""

    @abstractmethod
    def serves(self, request: Request) -> bool:
        """Whether this request goes to the dialect's endpoint."""

    @abstractmethod
    def tools_offered(self, request: Request) -> list[str]: ...

    @abstractmethod
    def conversation(self, request: Request) -> list[Message]: ...

    @abstractmethod
    def unpaired_in_words(self, unpaired: Unpaired) -> str:
        """What the provider says of calls and results that do not go together."""

    @abstractmethod
    def parts(self, documents: list[JsonObject]) -> list[ReplyPart]:
        """The parts of a reply, which may be the events of a stream that has not ended yet."""

    @abstractmethod
    def stop_for(self, reason: StopReason, documents: list[JsonObject], *, was_calling: bool) -> None:
        """Make a reply, whose parts have been cut already, end for this reason."""

    @abstractmethod
    def whole_reply(self, request: Request, reply: ScriptedReply) -> object: ...

    @abstractmethod
    def streamed_reply(self, request: Request, reply: ScriptedReply) -> list[bytes]: ...

    @abstractmethod
    def token_count(self, tokens: int) -> JsonObject: ...

    @abstractmethod
    def model_entry(self, name: str) -> JsonObject: ...

    @abstractmethod
    def model_list(self, name: str) -> JsonObject: ...

    def recognises(self, request: Request) -> bool:
        """Whether no ordinary API would get this request. A generation may be sent twice; a post may not."""
        return self.serves(request)

    def base_urls(self, url: str) -> dict[str, str]:
        """The variables that send its SDKs to `url`: the provider's own first, and then litellm's."""
        return {}

    def placeholders(self, given: Collection[str]) -> dict[str, str]:
        """What else its SDKs need before they ask a scripted model, for an agent with these variables."""
        return {}

    def counts_tokens(self, request: Request) -> bool:
        return request.method == "POST" and request.path.endswith(self.counting_endpoint)

    def model(self, request: Request) -> str | None:
        return text_or_none(request.json.get("model"))

    def wants_stream(self, request: Request) -> bool:
        return request.json.get("stream") is True

    def describe(self, request: Request) -> RequestInfo:
        if not self.serves(request):
            harmless = super().describe(request).harmless or self.counts_tokens(request)
            return RequestInfo(request.method, request.path, model=self.model(request), harmless=harmless)
        return RequestInfo(
            request.method,
            request.path,
            model=self.model(request),
            tools_offered=self.tools_offered(request),
            generates=True,
            streams=self.wants_stream(request),
            harmless=not acts_at_the_provider(request.json),
        )

    def assistant_turns(self, request: Request) -> int:
        return count_runs(each.role == "model" for each in self.conversation(request))

    def previous_reply(self, request: Request) -> int | None:
        """The number of the scripted reply that the request goes on from, without repeating it."""
        return None

    def objection_to(self, request: Request, messages: Sequence[Message]) -> str | None:
        """Why the provider would refuse this conversation."""
        unpaired = self.unpaired(request, messages)
        return unpaired and self.unpaired_in_words(unpaired)

    def unpaired(self, request: Request, messages: Sequence[Message]) -> Unpaired | None:
        return unpaired_in_turns(messages)

    def call_id(self, number: int, index: int) -> str:
        return f"{self.call_prefix}_{number:08d}" + (f"_{index}" if index else "")

    def repeat_call(self, documents: list[JsonObject], parts: Sequence[ReplyPart], call: ReplyPart) -> None:
        """Make a reply end with a second copy of one of its calls, id and all."""
        repeat(parts, call)

    def renumber(self, events: list[JsonObject]) -> None:
        """Close the gaps in a stream's numbering, if it has one, after events were added or removed."""

    def frame(self, document: JsonObject) -> bytes:
        """A document as an event of a stream."""
        return sse.frame(document)

    def playable(self, request: Request, turn: Turn) -> Turn:
        offered = self.tools_offered(request)
        missing = next((each.name for each in turn.tool_calls if each.name not in offered), None)
        return Turn(f"I cannot go on: the tool {missing} is not available.") if missing else turn

    def play(self, request: Request, script: Sequence[Turn], number: int | None = None) -> Response:
        """The script's reply after so many turns, by default those that the request shows."""
        number = self.assistant_turns(request) if number is None else number
        turn = self.playable(request, script[min(number, len(script) - 1)])
        written = turn.say + "".join(f"{name}{arguments}" for name, arguments in turn.tool_calls)
        reply = ScriptedReply(
            turn,
            number,
            model=self.model(request) or "scripted",
            input_tokens=prompt_tokens(request),
            output_tokens=len(written) // _BYTES_PER_TOKEN + 1,
        )
        if not self.wants_stream(request):
            body = encode_as_utf8(self.whole_reply(request, reply))
            return Response(200, (("content-type", "application/json"),), body)
        headers = (("content-type", self.stream_type), ("cache-control", "no-cache"))
        return Response(200, headers, b"".join(self.streamed_reply(request, reply)))
