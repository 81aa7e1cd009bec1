"""Turns the servers of the agents' `mcp_config` files into services."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from hardknock_chaos.campaign.loading.annotations import keys_of
from hardknock_chaos.campaign.loading.builder import spelled
from hardknock_chaos.campaign.loading.hosts import peek_at_cassette, within
from hardknock_chaos.campaign.mcp_config.keys import without_keys
from hardknock_chaos.campaign.mcp_config.placeholders import may_name
from hardknock_chaos.campaign.mcp_config.reading import ConfigFile, Server
from hardknock_chaos.campaign.mcp_config.uses import NO_ADDRESS, AgentFile, ConfiguredServer, mention_of
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.host import Host
from hardknock_chaos.campaign.model.services import FORMS, Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class _Found:
    """A server, with the first agent and file that have it."""

    agent: str
    file: ConfigFile
    server: Server
    settings: Mapping[str, str]
    """The agent's `env`, as far as the server's URL names it."""


class McpServers:
    """Reads the files. `with_forms` goes before the campaign is checked and built, and `bind` after."""

    def __init__(self, root: Node, agents: Node, folder: Path, mistakes: Mistakes) -> None:
        self._services, self._folder, self._mistakes = root["services"], folder, mistakes
        workspace = root["workspace"]["path"] if root["workspace"].entries else root["workspace"]
        self._top = folder if workspace.is_null else Path(os.path.realpath(self._path(workspace.text)))
        self._cwd = self._top / root["workspace"]["cwd"].text
        self._found: dict[str, _Found] = {}
        self._files: dict[str, list[AgentFile]] = {}
        self._is_complete = True
        for name, agent in agents.entries.items():
            listed = agent["mcp_config"]
            for node in (each for each in listed.items or [listed] if each.text and not each.is_null):
                try:
                    self._files.setdefault(name, []).append(self._read(name, agent, node.text))
                except UsageError as error:
                    mistakes.add(node.line, error.cause, error.fix or "")
                    self._is_complete = False

    def with_forms(self, root: Node) -> Node:
        if not self._is_complete:  # Whatever names one of its servers would be one more mistake.
            raise self._mistakes.as_error()
        for name, entry in self._services.entries.items() if self._files else ():
            if (
                name not in self._found
                and not _has_a_form(entry)
                and entry.entries.keys() <= keys_of(Service).keys()
            ):
                cause = f"the service '{name}' has no form, and is no enabled server of an `mcp_config`"
                self._mistakes.add(entry.line, cause, did_you_mean(name, self._found))
                root = root.with_entries({"services": root["services"].without(name)})
        return with_forms(root, {name: bool(found.server.url) for name, found in self._found.items()})

    def within_reach(self, root: Node) -> Node:
        """The campaign without the services that no trial may start or reach."""
        return root.with_entries(
            {"services": root["services"].without(*filter(self._is_sealed, self._found))}
        )

    def bind(self, campaign: Campaign) -> Campaign:
        """The campaign with its agents' files, and with the real server in each of their services."""
        services, agents = dict(campaign.services), dict(campaign.agents)
        for name, found in self._found.items():
            if name in services and found.agent in agents and not _has_a_form(self._services[name]):
                agent, is_listed = agents[found.agent], name in self._services.entries
                passed = frozenset([*agent.pass_env, *agent.from_host()])
                own = ConfiguredServer(
                    found.file, found.server, passed, found.settings, is_listed, self._is_sealed(name)
                )
                services[name] = _standing_for(own, services[name], agent.host)
        for name in self._files.keys() & agents.keys():
            agents[name] = agents[name].model_copy(update={"mcp_files": tuple(self._files[name])})
        return campaign.model_copy(update={"services": services, "agents": agents})

    def _is_sealed(self, name: str) -> bool:
        return name not in self._services.entries and any(map(_is_strict, self._services.entries.values()))

    def _path(self, typed: str) -> Path:
        typed = re.sub(r"^\$\{?HK_CAMPAIGN_DIR\}?/", "", typed)
        return Path(os.path.normpath(self._folder / os.path.expanduser(typed)))  # noqa: PTH111

    def _read(self, agent_name: str, agent: Node, typed: str) -> AgentFile:
        own = self._placed(self._path(typed), agent)
        is_there = os.path.lexists(own.file.path)
        file = ConfigFile.read(own.file.path) if is_there else self._from_a_cassette(agent_name, own)
        services = {each.name: self._add(agent_name, agent, file, each) for each in file.servers}
        for name in (name for name in services.values() if not is_there and name in self._services.entries):
            if not (_is_strict(self._services[name]) or _has_a_form(self._services[name])):
                cause = f"{file.path} does not exist, and the service '{name}' is one of its servers"
                raise UsageError(cause, "Put the file there, or give the service `replay: strict`.")
        return replace(own, file=file, services=services)

    def _placed(self, path: Path, agent: Node) -> AgentFile:
        """Where the agent finds the file. It is refused if the agent could only find the real one."""
        real = Path(os.path.realpath(path.parent)) / path.name
        spellings = [str(path), str(real), f"$HK_CAMPAIGN_DIR/{os.path.relpath(path, self._folder)}"]
        own = partial(AgentFile, ConfigFile(path, {}), {})
        if real.is_relative_to(self._top):
            return own("worktree", str(real.relative_to(self._top)), tuple(spellings))
        spellings.append(os.path.relpath(real, self._cwd))
        passed = [each.text for each in agent["pass_env"].items]
        is_at_home = path.is_relative_to(home := Path.home())
        if is_at_home and "HOME" not in (*passed, *agent["env"].entries):
            return own("home", str(path.relative_to(home)), tuple(spellings))
        if is_at_home:
            spellings += (f"{each}/{path.relative_to(home)}" for each in ("~", "$HOME", "${HOME}"))
        texts = [
            *_texts(agent.without("mcp_config", "files")),
            *(os.environ.get(each, "") for each in passed),
        ]
        if any(map(mention_of(tuple(spellings)).search, texts)):
            return own(None, path.name, tuple(spellings))
        if is_at_home:
            cause = f"the agent is given a HOME, so it would not read the trial's copy of {path}"
            raise UsageError(
                cause, "Take HOME out of its `pass_env` and `env`, or name the file in its command."
            )
        raise UsageError(
            f"{path} is not in the workspace or your home, and the agent is not told its path",
            "Name it in the command, or move it into the workspace, so that the agent can be given a copy.",
        )

    def _from_a_cassette(self, agent: str, own: AgentFile) -> ConfigFile:
        strict = filter(_is_strict, self._services.entries.values())
        cassettes = dict.fromkeys(self._path(each["cassette"].text) for each in strict)
        tasks = (within(peek_at_cassette(path), "recordings", agent) for path in cassettes)
        recordings = (
            each for by_task in tasks for task in by_task for each in within(by_task, task).values()
        )
        found = (within(each, "mcp_config") for each in recordings)
        if (outline := next((within(each, own.inner) for each in found if own.inner in each), None)) is None:
            raise UsageError(
                f"{own.file.path} does not exist",
                "A relative path starts at the campaign's folder. If git ignores the file, commit it with "
                "${NAME} in place of each key. If the agent never reads it, take it out of `mcp_config`.",
            )
        return replace(own.file, document=outline)

    def _add(self, agent_name: str, agent: Node, file: ConfigFile, server: Server) -> str:
        """The name of the server's service. Another server of the same name gets NAME-2, and so on."""
        settings = {
            name: value.text for name, value in agent["env"].entries.items() if may_name(server.url, name)
        }
        found = _Found(agent_name, file, server, settings)
        names = (server.name if number == 1 else f"{server.name}-{number}" for number in count(1))
        name = next(each for each in names if self._is_free(each, found))
        self._found.setdefault(name, found)
        return name

    def _is_free(self, name: str, found: _Found) -> bool:
        if _has_a_form(declared := self._services[name]):
            # A declared service takes the server's place, if the client can reach it in the same way.
            speaks_mcp = spelled(declared["protocol"].text or "mcp", ["mcp"])
            forms = ("url", "start") if found.server.url else ("stdio",)
            return bool(speaks_mcp) and any(map(declared.has, forms))
        if other := self._found.get(name):
            return (other.server, other.settings) == (found.server, found.settings)
        others = [*self._found, *(each for each, node in self._services.entries.items() if _has_a_form(node))]
        others += ["agent"] if found.server.url else []  # HK_AGENT_URL is the agent's own.
        return service_variable(name, "") not in {service_variable(each, "") for each in others}


def with_forms(root: Node, has_a_url: Mapping[str, bool]) -> Node:
    """The campaign with a form for each of these services, so that they are checked as any other is."""
    services = root["services"]
    if not has_a_url or not (services.entries or services.is_null or services.value == {}):
        return root
    added = {}
    for name, is_remote in has_a_url.items():
        entry = services[name]
        if not _has_a_form(entry) and (entry.is_null or isinstance(entry.value, dict)):
            keys = {"url": NO_ADDRESS} if is_remote else {"stdio": "false"}
            nodes = {key: Node(text, entry.line, key) for key, text in (keys | {"protocol": "mcp"}).items()}
            added[name] = entry.with_entries(nodes | entry.without(*keys).entries)
    return root.with_entries({"services": services.with_entries(added)})


def _standing_for(configured: ConfiguredServer, service: Service, of_agent: Host) -> Service:
    """Its `url` or `stdio` says what the server is, with no key. It is not what is called or run."""
    server = configured.server
    form = {"url": without_keys(server.url)} if server.url else {"stdio": without_keys(server.command)}
    texts = " ".join([server.url, *configured.settings.values()])
    values = {**of_agent.file.values, **of_agent.fallback}
    named = {name: value for name, value in values.items() if may_name(texts, name)}
    host = replace(service.host, fallback={**named, **service.host.fallback})
    return service.model_copy(update={**form, "host": host, "configured": configured})


def _has_a_form(service: Node) -> bool:
    return any(map(service.has, FORMS))


def _is_strict(service: Node) -> bool:
    return spelled(service["replay"].text, ["strict"]) is not None


def _texts(node: Node) -> Iterator[str]:
    yield node.text
    for inner in (*node.items, *node.entries.values()):
        yield from _texts(inner)
