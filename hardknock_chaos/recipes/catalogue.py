"""The known clients. Each is one file in `clients/`, with how it is recognised and its recipes."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, ConfigDict

from hardknock_chaos.analysis.remedies import Harm, Remedy, deciding_fault, harm_of
from hardknock_chaos.results import Trial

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
    is_stacked: bool | None = None
    """One retry loop ran inside another."""

    def fits(self, failed: Trial) -> bool:
        if (call := failed.struck) is None:
            return False
        flags = self.model_dump(exclude={"call", "faults", "harms", "is_stacked"}, exclude_none=True)
        return (
            fnmatchcase(call.call, self.call)
            and (self.faults is None or deciding_fault(failed).get("kind") in self.faults)
            and (self.harms is None or harm_of(failed) in self.harms)
            and self.is_stacked in (None, bool(failed.retry_rounds))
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
    attempts_beneath: int = 0
    """How many more the SDK under a framework makes, on top of `{{attempts}}`."""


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

    def template_for(self, remedy: Remedy, failed: Trial) -> Template | None:
        return next(
            (each for each in self.recipes if remedy in each.remedies and each.when.fits(failed)), None
        )


@cache
def known_clients() -> dict[str, KnownClient]:
    """By name, which is that of the file."""
    found = {each.name: each for each in files(__package__).joinpath("clients").iterdir()}
    return {
        name.removesuffix(".toml"): KnownClient.model_validate(tomllib.loads(file.read_text("utf-8")))
        for name, file in sorted(found.items())
        if name.endswith(".toml")
    }
