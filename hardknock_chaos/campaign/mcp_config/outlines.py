"""The outline of an MCP configuration file, which a recording keeps for a checkout that lacks the file."""

import re
from urllib.parse import quote

from hardknock_chaos.campaign.mcp_config.keys import without_keys
from hardknock_chaos.campaign.mcp_config.reading import ENV_KEYS, HEADER_KEYS, Document, address_key
from hardknock_chaos.campaign.mcp_config.uses import NO_ADDRESS, AgentFile

_OF_THE_CLIENT = re.compile(
    r"type|transport|tool|timeout|approve|allow|trust|enabled|disabled", re.IGNORECASE
)


def outline_of(own: AgentFile) -> Document:
    """The file's servers, with only what says how the client treats them. A key could be anywhere else."""
    outline = {name: _entry(entry, own.services[name]) for name, entry in own.file.entries.items()}
    for key in reversed(own.file.root):
        outline = {key: outline}
    return outline


def _entry(entry: Document, service: str) -> Document:
    of_client = {key: each for key, each in entry.items() if _OF_THE_CLIENT.search(key) and _is_plain(each)}
    kept: Document = without_keys(of_client) | {key: {} for key in (*ENV_KEYS, *HEADER_KEYS) if key in entry}
    if key := address_key(entry):
        path = "sse" if re.search(r"/sse/?(?:\?|$)", entry[key]) else "mcp"
        return kept | {key: f"{NO_ADDRESS}/{quote(service, safe='')}/{path}"}
    command = [service] if isinstance(entry["command"], list) else service
    return kept | {"command": command} | ({"args": []} if "args" in entry else {})


def _is_plain(value: object) -> bool:
    return all(
        isinstance(each, str | int | float) for each in (value if isinstance(value, list) else [value])
    )
