"""The conversation in a request to a model, whichever provider's shape it has."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hardknock_chaos.protocols.messages import JsonObject

Role = Literal["system", "user", "model"]

_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "model", "model": "model"}
_TEXT_KEYS = ("text", "content", "parts", "json")


class Result(NamedTuple):
    """What the agent says came of a tool call."""

    call: str
    content: object
    is_error: bool = False


class Message(NamedTuple):
    """One entry of a conversation. `place` is its position in the request's own list."""

    role: Role
    content: object
    place: int = 0
    calls: Sequence[str] = ()
    results: Sequence[Result] = ()


class Unpaired(NamedTuple):
    """Calls with no result or, with `is_result`, results with no call."""

    place: int
    calls: list[str]
    is_result: bool = False


def role_of(message: JsonObject) -> Role:
    return _ROLES.get(str(message.get("role")), "user")


def text_in(content: object) -> str:
    """The words of a message, of its blocks or of a result."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_in, content)))
    if isinstance(content, dict):
        key = next((key for key in _TEXT_KEYS if key in content), None)
        return json.dumps(content[key]) if key == "json" else text_in(key and content[key])
    return content if isinstance(content, str) else ""


def unpaired_in_turns(messages: Sequence[Message], *, merges_turns: bool = True) -> Unpaired | None:
    """The first breach of the rule that results come straight after their calls, and answer them all.

    With `merges_turns`, several messages of the model in a row are one turn."""
    made: dict[str, int] = {}
    answered: set[str] = set()
    was_the_model = False
    for message in (*messages, Message("user", "")):
        if strays := [each.call for each in message.results if each.call not in made]:
            return Unpaired(message.place, strays, is_result=True)
        answered.update(each.call for each in message.results)
        goes_on = merges_turns and was_the_model and message.role == "model"
        if not (message.results or goes_on):
            if left := [call for call in made if call not in answered]:
                return Unpaired(made[left[0]], left)
            made, answered = {}, set()
        made |= dict.fromkeys(message.calls, message.place)
        was_the_model = message.role == "model"
    return None


def unpaired_anywhere(messages: Sequence[Message]) -> Unpaired | None:
    """The first breach of the rule that each call has a result somewhere, and each result a call."""
    made = {call: message.place for message in messages for call in message.calls}
    answered = {each.call: message.place for message in messages for each in message.results}
    if strays := [call for call in answered if call not in made]:
        return Unpaired(answered[strays[0]], strays, is_result=True)
    left = [call for call in made if call not in answered]
    return Unpaired(made[left[0]], left) if left else None
