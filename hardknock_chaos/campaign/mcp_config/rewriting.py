"""Writes an MCP configuration file anew, with its servers at the gateway and all else as it was."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace

from hardknock_chaos.campaign.mcp_config.reading import (
    ENV_KEYS,
    HEADER_KEYS,
    ConfigFile,
    Document,
    address_key,
)


def pointed_at(
    file: ConfigFile, addresses: Mapping[str, str], cwd: str, answer_inputs: Callable[[str], str]
) -> str:
    """The file's text with, for each server in `addresses`, that URL or that program. No key is added."""
    document = deepcopy(file.document)
    for name, entry in replace(file, document=document).entries.items():
        if key := address_key(entry):
            entry[key] = addresses.get(name, entry[key])
            for headers in (each for key in HEADER_KEYS if isinstance(each := entry.get(key), dict)):
                headers |= {
                    key: answer_inputs(text) for key, text in headers.items() if isinstance(text, str)
                }
        else:
            _run_in_its_place(entry, addresses[name], cwd)
    if file.is_toml:
        import tomli_w

        return tomli_w.dumps(document)
    text = json.dumps(document, indent=2, ensure_ascii=False)
    return f"{text}\n".encode(
        errors="backslashreplace"
    ).decode()  # which spells a lone surrogate as JSON does


def _run_in_its_place(entry: Document, program: str, cwd: str) -> None:
    """The gateway gives the server its arguments and variables, so the client must need none of them."""
    entry["command"] = [program] if isinstance(entry["command"], list) else program
    entry.pop("envFile", None)
    for key, value in {"args": [], "env_vars": [], "cwd": cwd, **{key: {} for key in ENV_KEYS}}.items():
        if entry.get(key):
            entry[key] = value
