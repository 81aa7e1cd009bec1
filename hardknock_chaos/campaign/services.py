"""What an agent depends on, and reaches through the gateway."""

import os
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from hardknock_chaos.campaign.fields import Folder, TimeLimit, VariableName
from hardknock_chaos.campaign.variables import expand, names_in
from hardknock_chaos.faults.base import Form, Target
from hardknock_chaos.protocols.model import Turn
from hardknock_chaos.protocols.recognise import MODEL_DIALECTS, ProtocolName
from hardknock_chaos.settings import Command, Match, Settings

FORMS: tuple[Form, ...] = ("url", "start", "script", "stdio")

FORMS_BY_OPTION: dict[str, tuple[Form, ...]] = {
    **dict.fromkeys(("env", "pass_env", "cwd"), ("start", "stdio")),
    "ready_timeout": ("start",),
}
"""The options that only some forms take."""

PROTOCOLS_BY_FORM: dict[Form, tuple[str, ...]] = {
    "script": tuple(dialect.name for dialect in MODEL_DIALECTS),
    "stdio": ("mcp",),
}
"""The forms that speak only some protocols."""


class ScriptItem(Settings):
    """One reply of the scripted model."""

    say: str | None = None
    """A text to answer with."""
    call: Annotated[str, Field(min_length=1)] | None = None
    """The name of a tool to call."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The arguments of the call."""

    @model_validator(mode="after")
    def _says_or_calls(self) -> Self:
        if (self.say is None) == (self.call is None):
            raise ValueError("a reply has either `say` or `call`\nWrite {say: TEXT} or {call: TOOL}.")
        if self.arguments and self.call is None:
            raise ValueError("`arguments` belong to a `call`, not to a `say`\nRemove them.")
        return self


class Service(Settings):
    """It has exactly one of `url`, `start`, `script` and `stdio`."""

    url: str | None = None
    """An HTTP or HTTPS service that already runs. `${NAME}` comes from the host's environment."""
    start: Command | None = None
    """Starts an HTTP service on HK_PORT, afresh for each trial."""
    script: Annotated[tuple[ScriptItem, ...], Field(min_length=1)] | None = None
    """The replies of the built-in scripted model."""
    stdio: Command | None = None
    """Starts an MCP server on stdio."""
    protocol: ProtocolName | None = None
    """What it speaks; recognised from the requests when left out."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for its command."""
    pass_env: tuple[VariableName, ...] = ()
    """Variables to pass on from the host to its command."""
    cwd: Folder | None = None
    """Where its command runs; by default the campaign's folder."""
    ready_timeout: TimeLimit = 60.0
    """How long a `start` command may take to listen."""
    safe_to_repeat: tuple[Match, ...] | None = None
    """The calls that do no harm when they arrive twice."""

    @field_validator("url")
    @classmethod
    def _is_a_base_url(cls, url: str | None) -> str | None:
        # The messages leave the URL out, as it may hold a secret. Unset names are reported with the others.
        if url is None or any(name not in os.environ for name in names_in(url)):
            return url
        resolved = expand(url, os.environ).strip()
        try:
            parts = urlsplit(resolved)
            usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            usable = False
        if not usable or len(resolved.split()) > 1:
            raise ValueError(
                "this is not an HTTP or HTTPS URL\nWrite it like http://127.0.0.1:8000/v1 or ${BASE_URL}."
            )
        if parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError(
                "a service's URL takes no query, fragment or password\n"
                "Give the scheme, host and path only; the agent sends the rest."
            )
        return url

    @property
    def form(self) -> Form:
        return next(form for form in FORMS if getattr(self, form) is not None)

    @property
    def target(self) -> Target:
        return Target(self.form, self.protocol)

    @property
    def turns(self) -> tuple[Turn, ...]:
        return tuple(Turn(item.say or "", item.call, item.arguments) for item in self.script or ())

    def resolved_url(self) -> str:
        """The `url` with its variables filled in. It may hold a secret, so it is not to be stored."""
        if self.url is None:
            raise ValueError(f"a {self.form} service has no url")
        return expand(self.url, os.environ).strip()
