"""What the model APIs have in common, the scripted model included."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from urllib.parse import urlsplit

from hardknock_chaos.protocols.dialect import Dialect, RequestInfo
from hardknock_chaos.protocols.idempotence import acts_at_the_provider
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, dig, json_response, text_or_none

PLACEHOLDER_KEY = "no-key"  # too short to be taken for a secret and redacted
_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Turn:
    """One reply of the scripted model: a text, or a call of a tool."""

    say: str = ""
    call: str | None = None
    arguments: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class ScriptedReply:
    """A turn of the script, with all that a provider would send along with it."""

    turn: Turn
    number: int
    model: str
    input_tokens: int
    output_tokens: int

    @property
    def words(self) -> list[str]:
        return re.findall(r"\s*\S+\s*|\s+", self.turn.say)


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
    stream_type = "text/event-stream"
    key_variables: tuple[str, ...] = ()
    """The variables in which its SDKs look for a key. One is enough, and every client reads the first."""

    @abstractmethod
    def serves(self, request: Request) -> bool:
        """Whether this request goes to the dialect's endpoint."""

    @abstractmethod
    def tools_offered(self, request: Request) -> list[str]: ...

    @abstractmethod
    def assistant_turns(self, request: Request) -> int: ...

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
            harmless=not acts_at_the_provider(request.json),
        )

    def play(self, request: Request, script: Sequence[Turn]) -> Response:
        """The script's reply. It depends on the request alone, so a retry gets the same one."""
        number = self.assistant_turns(request)
        turn = script[min(number, len(script) - 1)]
        if turn.call is not None and turn.call not in self.tools_offered(request):
            turn = Turn(say=f"I cannot go on: the tool {turn.call} is not available.")
        reply = ScriptedReply(
            turn,
            number,
            model=self.model(request) or "scripted",
            input_tokens=prompt_tokens(request),
            output_tokens=len(turn.say or f"{turn.call}{turn.arguments}") // _BYTES_PER_TOKEN + 1,
        )
        if not self.wants_stream(request):
            return json_response(200, self.whole_reply(request, reply))
        headers = (("content-type", self.stream_type), ("cache-control", "no-cache"))
        return Response(200, headers, b"".join(self.streamed_reply(request, reply)))
