"""Reads what the parts of a campaign get from the host, before those parts are checked and built."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hardknock_chaos.campaign.loading.builder import spelled
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.env_files import EnvFile, load_env_file
from hardknock_chaos.campaign.model.host import Host
from hardknock_chaos.campaign.model.recorded import key_in_file, restored
from hardknock_chaos.campaign.model.variables import names_in
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import UsageError

_NODE = re.compile(
    r"(?<![\w.-])(?:node|nodejs|np[mx]|pnp[mx]|yarn|bunx?|deno|tsx|ts-node)(?![\w./-])|\.[cm]?[jt]s\b"
)
_PYTHON = re.compile(r"(?<![\w.-])(?:python[\d.]*|HK_PYTHON|uvx?|poetry|pytest)(?![\w./-])|\.py\b")


class Hosts:
    """The `Host` of each agent, service and task. A cassette makes up for what this machine lacks."""

    def __init__(self, root: Node, agents: Node, tasks: Node, folder: Path, mistakes: Mistakes) -> None:
        self._root, self._agents, self._tasks = root, agents, tasks
        self._folder, self._mistakes = folder, mistakes
        self._files: dict[tuple[Path, bool], EnvFile | UsageError] = {}

    def take_over(self, campaign: Campaign) -> None:
        """Use what was read for this campaign on another machine."""
        for each in campaign.host_users:
            if each.env_file:
                self._files[each.env_file, each.host.file.is_for_node] = each.host.file
        self._recorded = {
            key: kept for each in campaign.host_users for key, kept in each.host.recorded.items()
        }

    def of_agent(self, agent: Node) -> Host:
        return self._host(agent, _passed(agent), {}, may_be_recorded=True)

    def of_task(self, task: Node) -> Host:
        """A check is never replayed, so a stand-in would not do."""
        return self._host(task, (), {}, may_be_recorded=False)

    def of_service(self, service: Node) -> Host:
        """An address or a key is as a rule in the agent's file, so a service can name what that sets."""
        named = [*names_in(service["url"].text + service["tcp"].text), service["auth"]["secret_env"].text]
        names = [*_passed(service), *filter(None, named)]
        files = [self.of_agent(each).file for each in self._agents.entries.values()] if names else []
        of_agents = {name: file.values[name] for file in files for name in names if name in file.values}
        return self._host(service, names, of_agents, may_be_recorded=_is_replayed(service))

    def _host(
        self, owner: Node, names: Iterable[str], of_agents: Mapping[str, str], *, may_be_recorded: bool
    ) -> Host:
        file, lacking, node = EnvFile(), [], owner["env_file"]
        if node.text and not node.is_null:
            path = self._path(node)
            key = path, _runs_node(owner, path)
            if isinstance(found := self._read(*key), EnvFile):
                file = found
            elif (
                may_be_recorded
                and not os.path.lexists(path)
                and key_in_file(path, self._folder) in self._recorded
            ):
                file, lacking = self._recorded_file(*key), [key_in_file(path, self._folder)]
            elif not os.path.isdir(path):  # noqa: PTH112 - the model refuses a folder
                self._mistakes.add(node.line, found.cause, found.fix or "")
        at_hand = {} if lacking else file.values
        fallback = {name: text for name, text in of_agents.items() if name not in file.values}
        for name in names if may_be_recorded else ():
            if not (name in os.environ or name in at_hand or name in fallback) and name in self._recorded:
                fallback[name] = restored(name, self._recorded[name], self._folder)
                lacking.append(name)
        return Host(file, fallback, self._recorded if lacking else {}, tuple(lacking))

    def _path(self, node: Node) -> Path:
        return Path(os.path.normpath(self._folder / os.path.expanduser(node.text)))  # noqa: PTH111

    def _read(self, path: Path, for_node: bool) -> EnvFile | UsageError:
        if (path, for_node) not in self._files:
            try:
                self._files[path, for_node] = load_env_file(path, for_node=for_node)
            except UsageError as error:
                self._files[path, for_node] = error
        return self._files[path, for_node]

    def _recorded_file(self, path: Path, for_node: bool) -> EnvFile:
        start = f"{key_in_file(path, self._folder)} "
        kept = {
            key.removeprefix(start): text for key, text in self._recorded.items() if key.startswith(start)
        }
        return EnvFile(
            {name: restored(name, text, self._folder) for name, text in kept.items()}, (), for_node
        )

    @cached_property
    def _recorded(self) -> dict[str, str]:
        """The variables of the cassettes. There are none if a stand-in could reach a real service."""
        tasks = self._tasks.entries or {"task": self._tasks}
        found: dict[str, Any] = {}
        has_mutants = any(task["mutants"].entries for task in tasks.values())
        read = cache(peek_at_cassette)
        for name, service in self._root["services"].entries.items():
            if not _is_replayed(service):
                if any(map(service.has, ("url", "tcp", "program"))):
                    return {}
                continue
            cassette = read(self._path(service["cassette"]))
            for agent in self._agents.entries:
                is_whole = all(name in within(cassette, "recordings", agent, task) for task in tasks)
                if spelled(service["replay"].text, ["all"]) and (has_mutants or not is_whole):
                    return {}
                found |= within(cassette, "variables", agent)
        return {key: text for key, text in found.items() if isinstance(text, str) and "\0" not in text}


def _passed(owner: Node) -> list[str]:
    return [each.text for each in owner["pass_env"].items]


def _is_replayed(service: Node) -> bool:
    return service.has("cassette") and spelled(service["replay"].text, ["all", "strict"]) is not None


def peek_at_cassette(path: Path) -> object:
    """A run reads the cassette again, and explains what is wrong with it."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            return json.loads(path.read_bytes())
    return None


def within(document: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _runs_node(owner: Node, file: Path) -> bool:
    """Whether its program is JavaScript, going by the command or else by a package.json beside the file."""
    commands = [owner[key] for key in ("start", "stdio", "command")]
    text = " ".join(each.text for command in commands for each in (command, *command.items))
    node, python = _NODE.search(text), _PYTHON.search(text)
    if python:
        return node is not None and node.start() < python.start()
    return bool(node) or (bool(text.strip()) and os.path.exists(file.parent / "package.json"))  # noqa: PTH110
