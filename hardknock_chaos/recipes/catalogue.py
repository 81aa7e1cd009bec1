"""The known clients. Each is one file in `clients/`, with how it is recognised and its recipes."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, ConfigDict

from hardknock_chaos.analysis.remedies import Harm, Remedy
from hardknock_chaos.results import StruckCall

Layer = Literal["framework", "sdk", "http"]
"""Where a client lies. Each is built on those after it."""


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class BackOff(_Data):
    """The waits between a client's attempts, in seconds."""

    first: float
    factor: float = 2
    cap: float = float("inf")
    least: float = 1
    """The share of each wait that its jitter is sure to leave."""


class CallFilter(_Data):
    """The calls that a recipe is for. A key that is left out fits any."""

    call: str = "*"
    """A glob, such as "POST */chat/completions"."""
    faults: list[str] | None = None
    """Kinds of fault."""
    harms: list[Harm] | None = None
    """A recipe that only makes the agent stop is no use to one that stops already."""
    to_model: bool | None = None
    to_tool: bool | None = None
    streams: bool | None = None
    is_write: bool | None = None

    def fits(self, call: StruckCall, fault: str, harm: Harm) -> bool:
        flags = self.model_dump(exclude={"call", "faults", "harms"}, exclude_none=True)
        return (
            fnmatchcase(call.call, self.call)
            and (self.faults is None or fault in self.faults)
            and (self.harms is None or harm in self.harms)
            and all(getattr(call, name) == wanted for name, wanted in flags.items())
        )


class Template(_Data):
    """A recipe whose numbers are still placeholders."""

    name: str
    remedies: list[Remedy]
    when: CallFilter = CallFilter()
    where: str
    """Where the lines go, as in "after you make the client"."""
    change: str
    why: str | None = None
    """A sentence on why the client's own setting is not enough."""
    back_off: BackOff | None = None
    """The waits that `change` leads to. `{{retries}}` and `{{attempts}}` need it."""


class KnownClient(_Data):
    """A client library."""

    title: str
    language: Literal["python", "javascript"]
    layer: Layer
    package: str | None = None
    """None for a part of the language's runtime, which the project does not pin."""
    tested_with: str
    recognise: list[dict[str, re.Pattern[str]]]
    """Any one of these fits a request of the client's: by header, what must be found in its value. A header
    that is not sent is empty, `body` is the body, and a group named `version` gives the client's version."""
    recipes: list[Template] = []

    def template_for(self, remedy: Remedy, call: StruckCall, fault: str, harm: Harm) -> Template | None:
        fitting = (
            each for each in self.recipes if remedy in each.remedies and each.when.fits(call, fault, harm)
        )
        return next(fitting, None)


@cache
def known_clients() -> dict[str, KnownClient]:
    """By name, which is that of the file."""
    found = {each.name: each for each in files(__package__).joinpath("clients").iterdir()}
    return {
        name.removesuffix(".toml"): KnownClient.model_validate(tomllib.loads(file.read_text("utf-8")))
        for name, file in sorted(found.items())
        if name.endswith(".toml")
    }
