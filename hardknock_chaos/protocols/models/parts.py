"""The texts and tool calls of a model's reply, found in place so that a fault can change them.

A reply is a list of JSON documents: the events of a stream, or else its one body."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from hardknock_chaos.protocols.messages import JsonObject

Kind = Literal["text", "call", "other"]
StopReason = Literal["length", "refusal", "content_filter", "failed"]
REFUSAL = "I'm sorry, but I can't help with that."


class JsonSlot(NamedTuple):
    """A key of one of the reply's objects."""

    holder: JsonObject
    key: str

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    def put(self, value: object) -> None:
        self.holder[self.key] = value


class Member(NamedTuple):
    """An event among the reply's documents, or an entry of a list inside one."""

    among: list[Any]
    item: JsonObject

    @property
    def position(self) -> int:
        return max(index for index, each in enumerate(self.among) if each is self.item)


def slots(holder: object, key: str, kind: type = str) -> list[JsonSlot]:
    """The slot, if it is there and holds this kind of value."""
    return [JsonSlot(holder, key)] if isinstance(holder, dict) and isinstance(holder.get(key), kind) else []


def remove(members: Sequence[Member]) -> None:
    gone = {id(each.item) for each in members}
    for among in {id(each.among): each.among for each in members}.values():
        among[:] = [each for each in among if id(each) not in gone]


@dataclass
class ReplyPart:
    """One text, one tool call, or something else, such as thinking, which no fault changes."""

    kind: Kind = "other"
    deltas: list[tuple[JsonSlot, Member | None]] = field(default_factory=list)
    """The pieces of its text or arguments, each with its event if that carries nothing else."""
    copies: list[JsonSlot] = field(default_factory=list)
    """Where its text or arguments stand whole. Arguments may stand as an object."""
    names: list[JsonSlot] = field(default_factory=list)
    indexes: list[JsonSlot] = field(default_factory=list)
    """Where its events say which part they belong to."""
    members: list[Member] = field(default_factory=list)
    is_free_text: bool = False
    """The tool takes any text, and not JSON."""

    def add_delta(self, holder: object, key: str, event: Member | None = None) -> None:
        self.deltas += [(slot, event) for slot in slots(holder, key)]

    @property
    def text(self) -> str:
        if self.deltas or not self.copies:
            return "".join(slot.value for slot, _ in self.deltas)
        whole = self.copies[0].value
        return whole if isinstance(whole, str) else json.dumps(whole, ensure_ascii=False)

    def set_text(self, text: str) -> None:
        """Change the text or the arguments. Each delta keeps its length, as far as the new text goes."""
        rest, spare = text, []
        for number, (slot, event) in enumerate(self.deltas, 1):
            if slot.value and not rest and event:
                spare.append(event)
            size = len(rest) if number == len(self.deltas) else len(slot.value)
            slot.put(rest[:size])
            rest = rest[size:]
        remove(spare)
        for slot in self.copies:
            slot.put(text if isinstance(slot.value, str) else _whole_members_of(text))

    def cut_in_half(self) -> None:
        self.set_text(first_half(self.text))


def first_half(text: str) -> str:
    return text[: len(text) // 2]


def _whole_members_of(text: str) -> Any:
    """The object that some JSON, perhaps cut short, has spelled out so far."""
    try:
        return from_json(text, allow_partial=True)
    except ValueError:
        return {}


def last_of(parts: Sequence[ReplyPart], *kinds: str) -> ReplyPart | None:
    return next((part for part in reversed(parts) if part.kind in kinds), None)


def drop_from(parts: list[ReplyPart], *kinds: str) -> None:
    """Remove the first part of these kinds, and all that follows it, from the reply and from `parts`."""
    first = next((index for index, part in enumerate(parts) if part.kind in kinds), len(parts))
    for part in parts[first:]:
        part.set_text("")
        remove(part.members)
    del parts[first:]


def repeat(parts: Sequence[ReplyPart], part: ReplyPart) -> None:
    """Add a copy of one part after the last."""
    twin = deepcopy(part, {id(each.among): each.among for each in part.members})
    index = 1 + max((slot.value for each in parts for slot in each.indexes), default=0)
    for slot in twin.indexes:
        slot.put(index)
    lasts = {id(member.among): member for each in parts for member in each.members}
    for key, among in {id(each.among): each.among for each in twin.members}.items():
        after = lasts[key].position + 1
        among[after:after] = [each.item for each in twin.members if each.among is among]
