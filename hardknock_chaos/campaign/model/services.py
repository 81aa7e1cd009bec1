"""What an agent depends on, and reaches through the gateway."""

import re
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, InstanceOf, ValidationInfo, field_validator, model_validator

from hardknock_chaos.campaign.mcp_config.uses import ConfiguredServer
from hardknock_chaos.campaign.model.fields import DERIVED, ExistingPath, File, Folder, TimeLimit, VariableName
from hardknock_chaos.campaign.model.host import HostUser
from hardknock_chaos.campaign.model.script import ScriptItem
from hardknock_chaos.campaign.model.variables import expand, names_in
from hardknock_chaos.common.settings import Command, Match, Settings
from hardknock_chaos.faults.base import Form, Target
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.protocols.models.script import Branch, OnToolError
from hardknock_chaos.protocols.recognise import PROTOCOLS, dialects_of, model_protocols
from hardknock_chaos.results import Basis

FORMS: tuple[Form, ...] = ("url", "start", "script", "stdio", "program", "tcp")

FORMS_BY_OPTION: dict[str, tuple[Form, ...]] = {
    **dict.fromkeys(("env", "pass_env", "cwd"), ("start", "stdio")),
    "env_file": ("url", "start", "stdio", "tcp"),
    "ready_timeout": ("start",),
    "on_tool_error": ("script",),
    "intercept": ("url",),
    "auth": ("url", "start"),
    **dict.fromkeys(("replay", "cassette"), ("url", "start", "stdio")),
    "fallback": ("url", "start", "script", "stdio"),
}
"""The options that only some forms take."""


def protocols_of(form: Form) -> tuple[str, ...]:
    """The protocols that a form of service can speak."""
    if form in ("url", "start"):
        return tuple(PROTOCOLS)
    if form == "script":
        return tuple(model_protocols())
    return ("mcp",) if form == "stdio" else ()


class Auth(Settings):
    """How a service's credential is kept and renewed."""

    secret_env: VariableName | None = None
    """The host's variable with the real secret. The agent gets a stand-in in that variable."""
    refresh: Command | None = None
    """Prints a fresh credential."""


class Service(HostUser):
    """A dependency of the agent. It has one of `url`, `start`, `script`, `stdio`, `program` and `tcp`."""

    advice_on_keys: ClassVar[dict[str, str]] = {
        "port": "Remove it. A `start` command listens on the port that each trial gives it in $HK_PORT. "
        "The port of a service that already runs goes in `url` or `tcp`."
    }

    url: str | None = None
    """An HTTP or HTTPS service that already runs. `${NAME}` comes from the host's environment."""
    start: Command | None = None
    """Starts an HTTP service on HK_PORT, afresh for each trial."""
    script: Annotated[tuple[ScriptItem, ...], Field(min_length=1)] | None = None
    """The replies of the built-in scripted model."""
    stdio: Command | None = None
    """Starts an MCP server on stdio."""
    program: str | None = None
    """The name of a command-line tool on the agent's PATH."""
    tcp: str | None = None
    """HOST:PORT of any TCP service. `${NAME}` comes from the host's environment."""
    protocol: Annotated[str, PROTOCOLS] | None = None
    """What it speaks; recognised from the requests when left out."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for its command."""
    pass_env: tuple[VariableName, ...] = ()
    """Variables to pass on from the host to its command."""
    env_file: File | None = None
    """A .env file of variables for its command, its address and `auth`."""
    files: tuple[ExistingPath, ...] | None = None
    """What its commands need; by default what they name as $HK_CAMPAIGN_DIR/PATH."""
    cwd: Folder | None = None
    """Where its command runs; by default the campaign's folder, or where the agent starts `stdio`."""
    ready_timeout: TimeLimit = 60.0
    """How long a `start` command may take to listen."""
    safe_to_repeat: tuple[Match, ...] | None = None
    """The calls that do no harm when they arrive twice."""
    fallback: str | None = None
    """Another service that a reflex may turn to when this one fails or loses a tool."""

    on_tool_error: OnToolError = "continue"
    """What the scripted model does when a tool that it called has failed: go on, call it again up to 3
    times, or say that it cannot go on."""
    reset: Command | None = None
    """Puts a shared, stateful service back before each trial. Trials then run one at a time."""
    intercept: bool = False
    """Also catch the service's real address."""
    auth: Auth = Field(default_factory=Auth)
    """How its credential is kept and renewed."""
    replay: Literal["all", "strict", "prefix"] | None = None
    """Answer from a recording: always, or until the first fault fires. `strict` is `all`, except that
    nothing ever reaches the service, so the `cassette` must have the recording already."""
    cassette: File | None = None
    """The file that keeps the recording between runs."""
    configured: Annotated[InstanceOf[ConfiguredServer] | None, DERIVED] = Field(
        None, exclude=True, repr=False
    )
    """The server of an agent's `mcp_config` that it stands for."""

    @field_validator("program")
    @classmethod
    def _is_a_bare_name(cls, name: str | None) -> str | None:
        if name is not None and (name in (".", "..") or not re.fullmatch(r"[^/\s]+", name)):
            raise ValueError(f"'{name}' is not a program's name\nWrite it as the agent calls it, like git.")
        return name

    @field_validator("protocol")
    @classmethod
    def _can_be_spoken(cls, protocol: str | None) -> str | None:
        if protocol and (problem := dialects_of(protocol)[0].missing_package()):
            raise ValueError(problem)
        return protocol

    @field_validator("tcp")
    @classmethod
    def _is_host_and_port(cls, address: str | None, info: ValidationInfo) -> str | None:
        known = info.data["host"].variables
        if address is None or any(name not in known for name in names_in(address)):
            return address
        resolved = expand(address, known).strip()
        found = re.fullmatch(r"(?:\[[0-9a-fA-F:.]+\]|[\w.-]+):([0-9]{1,5})", resolved)
        if not found or not 0 < int(found[1]) < 2**16:
            raise ValueError("this is not a host and a port\nWrite it like 127.0.0.1:6379, with no scheme.")
        return address

    @model_validator(mode="after")
    def _cassette_is_played(self) -> Self:
        if self.cassette and not self.replay:
            raise ValueError(
                "a cassette has no effect without `replay`\nAdd `replay: all` or `replay: prefix`."
            )
        return self

    @model_validator(mode="after")
    def _can_go_live(self) -> Self:
        if self.stdio and self.replay == "prefix":
            raise ValueError(
                "a `stdio` server cannot take over a session that was replayed\n"
                "Write `replay: all`, or take `replay` off."
            )
        return self

    @property
    def is_fully_replayed(self) -> bool:
        """Once there is a recording, it answers all the agent's calls."""
        return self.replay in ("all", "strict")

    @field_validator("url")
    @classmethod
    def _is_a_base_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        known = info.data["host"].variables
        # The messages leave the URL out, as it may hold a secret. Unset names are reported with the others.
        if url is None or any(name not in known for name in names_in(url)):
            return url
        resolved = expand(url, known).strip()
        try:
            parts = urlsplit(resolved)
            usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            usable = False
        if not usable or len(resolved.split()) > 1:
            raise ValueError(
                "this is not an HTTP or HTTPS URL\nWrite it like http://127.0.0.1:8000/v1 or ${BASE_URL}."
            )
        if parts.fragment or "@" in parts.netloc:
            raise ValueError(
                "a service's URL takes no fragment or password\n"
                "Give the scheme, host, path and query only; the agent sends the rest."
            )
        return url

    @property
    def may_go_unused(self) -> bool:
        """It is only in the campaign because an `mcp_config` has it."""
        return self.configured is not None and not self.configured.is_listed

    @property
    def form(self) -> Form:
        return next(form for form in FORMS if getattr(self, form) is not None)

    @property
    def target(self) -> Target:
        return Target(self.form, self.protocol)

    @property
    def turns(self) -> tuple[Turn | Branch, ...]:
        return tuple(item.to_play() for item in self.script or ())

    def real_secret(self) -> str:
        """The value of `auth.secret_env`, or an empty text."""
        return self.host.variables.get(self.auth.secret_env or "", "").strip()

    def base_path(self) -> str:
        """The path of its `url`, with no last slash."""
        return urlsplit(self.resolved_address()).path.rstrip("/") if self.url else ""

    def base_query(self) -> str:
        """The query of its `url`. It may hold a secret."""
        return urlsplit(self.resolved_address()).query if self.url else ""

    def resolved_address(self) -> str:
        """The `url` or `tcp` with its variables filled in. It may hold a secret, so it is not stored."""
        if self.configured and self.url:
            return self.configured.address(self.host.variables)
        address = self.url or self.tcp or ""
        # Loading refuses an unset name, except on a cluster's coordinator, which calls no service.
        return expand(
            address, {name: self.host.variables.get(name, "") for name in names_in(address)}
        ).strip()


def basis_of(services: Iterable[Service]) -> Basis:
    """Where the replies of these services come from, once they have their recordings."""
    replayed = [service for service in services if service.replay]
    if any(service.is_fully_replayed for service in replayed):
        return "replayed"
    return "prefix" if replayed else "live"
