"""The files in which MCP clients list their servers."""

from hardknock_chaos.campaign.mcp_config.reading import USUAL_FILES, ConfigFile, Server, servers_in

__all__ = ["USUAL_FILES", "ConfigFile", "Server", "servers_in"]
