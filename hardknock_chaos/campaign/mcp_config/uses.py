"""How a campaign uses an MCP configuration file: where an agent finds it, and each server's service."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from string import Template
from typing import Literal
from urllib.parse import quote, urlsplit

from hardknock_chaos.campaign.mcp_config.placeholders import Filler
from hardknock_chaos.campaign.mcp_config.reading import ConfigFile, Server

NO_ADDRESS = "http://localhost:1"
"""In place of an address that is not known. Nothing is ever sent there."""


@dataclass(frozen=True)
class AgentFile:
    """One file of an agent's `mcp_config`."""

    file: ConfigFile
    services: Mapping[str, str]
    """By server, the name of its service."""
    under: Literal["worktree", "home"] | None
    """The folder in which the agent finds it. With none, the agent is told its path."""
    inner: str
    """Its path in that folder."""
    spellings: tuple[str, ...]
    """The paths by which the agent's command or variables would name the real file."""

    def moved_to(self, path: Path, text: str) -> str:
        """The text, with `path` wherever it names the real file."""
        mention = mention_of((str(self.file.path), *self.spellings))
        return mention.sub(lambda found: f"{path}{found['quote'] or ''}", text)


def mention_of(spellings: tuple[str, ...]) -> re.Pattern[str]:
    """A spelling may start with $HK_CAMPAIGN_DIR/, which a command may have in braces or quotes."""
    folder = "$HK_CAMPAIGN_DIR"
    beside = [re.escape(each.removeprefix(folder)) for each in spellings if each.startswith(folder)]
    by_variable = rf"""\$\{{?HK_CAMPAIGN_DIR\}}?(?P<quote>")?(?:{"|".join(beside) or "(?!)"})"""
    either = "|".join([by_variable, *map(re.escape, spellings)])
    return re.compile(rf"""(?<![^\s"'=:,(@\[])(?:{either})(?![\w./-])""")


@dataclass(frozen=True)
class ConfiguredServer:
    """The server that a service stands for."""

    file: ConfigFile
    server: Server
    passed: frozenset[str]
    """The variables that the agent gets from the host."""
    settings: Mapping[str, str] = field(repr=False)
    """The agent's `env`, as far as the server's URL names it."""
    is_listed: bool = False
    """The campaign has an entry for it under `services`."""
    is_sealed: bool = False
    """It is not listed, in a campaign with strict replay. No trial may start or reach it."""
    lacks_keys: bool = False
    """Its keys stayed behind on the coordinator of a cluster."""

    def filler(self, variables: Mapping[str, str], project: PurePath) -> Filler:
        return Filler(self.file.client, variables, project, self.file.input_defaults, self.file.path.parent)

    def url(self, host: Mapping[str, str]) -> tuple[str, list[str]]:
        """Its URL, and the variables that are missing from it."""
        known = {name: host[name] for name in (*self.passed, "HOME") if name in host}
        own = {name: Template(text).safe_substitute(known) for name, text in self.settings.items()}
        fill = self.filler(known | own, self.file.project)
        return fill(self.server.url).strip(), fill.unset

    def address(self, host: Mapping[str, str]) -> str:
        """Its URL as the gateway dials it. A socket's path, as in unix:///run/a.sock#/mcp, is the host."""
        url = self.url(host)[0]
        if found := re.fullmatch(r"unix://(/[^#]+)#?/?(.*)", url):
            return f"http+unix://{quote(found[1], safe='')}/{found[2]}"
        return url.partition("#")[0] if _is_http(url) else NO_ADDRESS


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        has_a_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "") is not None
        return parts.scheme in ("http", "https") and has_a_host and parts.port != 0
    except ValueError:
        return False
