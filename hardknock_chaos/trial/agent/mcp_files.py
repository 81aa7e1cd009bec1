"""Gives the agent copies of its `mcp_config` files, in which each server is at the gateway."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from hardknock_chaos.campaign.mcp_config.placeholders import Filler
from hardknock_chaos.campaign.mcp_config.rewriting import pointed_at
from hardknock_chaos.campaign.mcp_config.uses import NO_ADDRESS, AgentFile
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.variables import service_variable
from hardknock_chaos.trial.context import ServiceContext, TrialContext


class McpFiles:
    """The copies. Headers and other settings may hold keys, so the copies are in memory."""

    def __init__(self, context: ServiceContext, variables: Mapping[str, str], env: Mapping[str, str]) -> None:
        """`variables` hold the services' addresses, and `env` is the agent's environment."""
        self.copies: list[tuple[AgentFile, Path]] = []
        services = context.campaign.services
        for own in context.agent.mcp_files:
            addresses = {
                server: address
                for server, name in own.services.items()
                if (address := _address_of(name, services[name], variables))
            }
            fill = Filler(own.file.client, env, context.cwd, own.file.input_defaults)
            copy = context.new_folder_in_memory() / own.file.path.name
            copy.write_text(pointed_at(own.file, addresses, str(context.cwd), fill.inputs_only), "utf-8")
            self.copies.append((own, copy))

    def in_text(self, text: str) -> str:
        """The text, with the path of a copy wherever it names a real file."""
        for own, copy in self.copies:
            text = own.moved_to(copy, text)
        return text

    def put_in_place(self, context: TrialContext, home: Path) -> None:
        for own, copy in self.copies:
            if own.under == "worktree":
                context.slot.show_link(own.inner, copy)
            elif own.under == "home":
                (link := home / own.inner).parent.mkdir(parents=True, exist_ok=True)
                if not os.path.lexists(link):
                    link.symlink_to(copy)


def _address_of(name: str, service: Service, variables: Mapping[str, str]) -> str | None:
    """What the agent runs or calls. None if it keeps the real address, which the proxy catches."""
    if service.stdio:
        return variables[service_variable(name, "COMMAND")]
    real, ours = service.resolved_address(), variables[service_variable(name, "URL")]
    if service.intercept and real != NO_ADDRESS:
        return None
    parts = urlsplit(real)
    user = "".join(parts.netloc.rpartition("@")[:2])  # The client makes a header of it.
    return ours.replace("://", f"://{user}", 1) + ("/" if parts.path.endswith("/") else "")
