"""Reads what the parts of a campaign get from the host, before those parts are checked and built."""

import os
import re
from pathlib import Path

from hardknock_chaos.campaign.model.env_files import EnvFile, load_env_file
from hardknock_chaos.campaign.model.host import Host
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.errors import UsageError

_NODE = re.compile(
    r"(?<![\w.-])(?:node|nodejs|np[mx]|pnp[mx]|yarn|bunx?|deno|tsx|ts-node)(?![\w./-])|\.[cm]?[jt]s\b"
)
_PYTHON = re.compile(r"(?<![\w.-])(?:python[\d.]*|HK_PYTHON|uvx?|poetry|pytest)(?![\w./-])|\.py\b")


class Hosts:
    """The `Host` of each agent, service and task."""

    def __init__(self, agents: Node, folder: Path, mistakes: Mistakes) -> None:
        self._folder, self._mistakes = folder, mistakes
        self._files: dict[tuple[Path, bool], EnvFile] = {}
        self._agents = list(agents.entries.values())

    def of(self, owner: Node) -> Host:
        return Host(self._file_of(owner))

    def of_service(self, service: Node) -> Host:
        """An address or a key is as a rule in the agent's file, so a service can name what that sets."""
        own = self._file_of(service)
        of_agents = {name: text for each in self._agents for name, text in self._file_of(each).values.items()}
        return Host(own, {name: text for name, text in of_agents.items() if name not in own.values})

    def _file_of(self, owner: Node) -> EnvFile:
        if (node := owner["env_file"]).is_null or not node.text:
            return EnvFile()
        path = self._folder / os.path.expanduser(node.text)  # noqa: PTH111 - this takes any text
        key = path, _runs_node(owner, path)
        if key not in self._files:
            self._files[key] = EnvFile()
            try:
                if not os.path.isdir(path):  # noqa: PTH112 - the model refuses a folder
                    self._files[key] = load_env_file(path, for_node=key[1])
            except UsageError as error:
                self._mistakes.add(node.line, error.cause, error.fix or "")
        return self._files[key]


def _runs_node(owner: Node, file: Path) -> bool:
    """Whether its program is JavaScript, going by the command or else by a package.json beside the file."""
    commands = [owner[key] for key in ("start", "stdio", "command")]
    text = " ".join(each.text for command in commands for each in (command, *command.items))
    node, python = _NODE.search(text), _PYTHON.search(text)
    if python:
        return node is not None and node.start() < python.start()
    return bool(node) or (bool(text.strip()) and os.path.exists(file.parent / "package.json"))  # noqa: PTH110
