"""The building blocks of everything that users configure.

A validator's ValueError holds the cause on its first line and the fix on its second.
"""

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from hardknock_chaos.common.units import exact_duration, exact_size, parse_duration, parse_size


class Settings(BaseModel):
    """The base of every model that users configure. It is frozen, and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # Before 2.14, pydantic cannot serialise a subclass that this process has only ever unpickled.
        type(self).model_rebuild()
        super().__setstate__(state)


def _read_share(value: object) -> object:
    if isinstance(value, str) and value.strip().endswith("%"):
        with suppress(ValueError):
            return round(float(value.strip()[:-1]) / 100, 12)
    return value


IS_DURATION = BeforeValidator(lambda value: parse_duration(str(value)))

Duration = Annotated[
    float,
    IS_DURATION,
    PlainSerializer(exact_duration),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"const": 0}], "examples": ["250ms", "1.5s", "2m"]}),
]
IS_SIZE = BeforeValidator(lambda value: parse_size(str(value)))
Size = Annotated[int, IS_SIZE, PlainSerializer(exact_size)]
"""A number of bytes."""
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_read_share)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]

# A string runs under /bin/sh -c; a list runs directly.
Command = Annotated[str, Field(min_length=1)] | Annotated[tuple[str, ...], Field(min_length=1)]


def text_of(command: Command) -> str:
    """A command as one text, to search in. It is not quoted for a shell."""
    return command if isinstance(command, str) else " ".join(command)


class Match(Settings):
    """Which requests are meant. Each key is a glob, and all that are given must fit."""

    method: str | None = None
    """The HTTP method or, for MCP, the JSON-RPC method."""
    path: str | None = None
    """The URL's path, without its query."""
    tool: str | None = None
    """The MCP tool or the program that is called."""
    model: str | None = None
    """The model that is asked."""

    def fits(self, method: str, path: str | None, tool: str | None, model: str | None) -> bool:
        if self.method is not None and not fnmatchcase(method.lower(), self.method.lower()):
            return False
        pairs = ((self.path, path), (self.tool, tool), (self.model, model))
        return all(glob is None or (text is not None and fnmatchcase(text, glob)) for glob, text in pairs)
