"""The items of a scripted model's script."""

import re
from typing import Annotated, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from hardknock_chaos.common.settings import Settings
from hardknock_chaos.protocols.models.base import ToolCall, Turn
from hardknock_chaos.protocols.models.script import Branch


class ParallelCall(Settings):
    """One of several tool calls in a reply."""

    call: Annotated[str, Field(min_length=1)]
    """The name of a tool to call."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of the call."""


class ScriptReply(Settings):
    """One reply of the scripted model."""

    say: str | None = None
    """A text to answer with."""
    call: Annotated[str, Field(min_length=1)] | None = None
    """The name of a tool to call."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of the call."""
    calls: Annotated[tuple[ParallelCall, ...], Field(min_length=1)] | None = None
    """Several tools to call at once."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_key(cls, item: object) -> object:
        if isinstance(item, str | list):
            shown = repr(item[:60]) if isinstance(item, str) else "a list"
            raise ValueError(
                f"each item needs `say:` or `call:`, and {shown} has neither\n"
                "Write {say: TEXT} for an answer, or {call: TOOL} for a tool call."
            )
        return item

    @property
    def _is_a_reply(self) -> bool:
        return True

    @model_validator(mode="after")
    def _says_or_calls(self) -> Self:
        given = sum(each is not None for each in (self.say, self.call, self.calls))
        if self._is_a_reply and given != 1:
            raise ValueError(
                "a reply has either `say` or `call`, or else `calls`\nWrite {say: TEXT} or {call: TOOL}."
            )
        if not self._is_a_reply and given:
            raise ValueError("an item with `when` has no reply of its own\nMove the reply under `then`.")
        if self.arguments and self.call is None:
            fix = "Move them into an item of `calls`." if self.calls else "Remove them."
            raise ValueError(f"`arguments` belong to a `call`, and this item has none\n{fix}")
        return self

    def to_turn(self) -> Turn:
        calls = tuple(ToolCall(each.call, each.arguments) for each in self.calls or ())
        return Turn(self.say or "", self.call, self.arguments, calls)


class ScriptItem(ScriptReply):
    """One reply of the scripted model or, with `when`, a script of its own."""

    when: Annotated[str, Field(min_length=1)] | None = None
    """A regular expression to search for in a request's system message and in its first user message."""
    then: Annotated[tuple[ScriptReply, ...], Field(min_length=1)] | None = None
    """The replies to the requests in which it is found."""

    @property
    def _is_a_reply(self) -> bool:
        return self.when is None and self.then is None

    @field_validator("when")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(
                f"this is not a regular expression: {error}\n"
                "Put a backslash before each of ( ) [ ] * + ? that is text."
            ) from None
        return pattern

    @model_validator(mode="after")
    def _when_goes_with_then(self) -> Self:
        if (self.when is None) != (self.then is None):
            raise ValueError("`when` and `then` go together\nWrite {when: PATTERN, then: [{say: TEXT}]}.")
        return self

    def to_play(self) -> Turn | Branch:
        if self.when is None:
            return self.to_turn()
        return Branch(self.when, [each.to_turn() for each in self.then or ()])
