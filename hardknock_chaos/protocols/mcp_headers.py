"""The headers in which a stateless MCP request over HTTP repeats parts of its body."""

import base64
import json
import re
from collections.abc import Iterator

from hardknock_chaos.protocols.mcp import VERSION_HEADER, VERSION_KEY
from hardknock_chaos.protocols.messages import Headers, JsonObject, dig

_PLAIN = re.compile(r"(?!=\?base64\?.*\?=\Z)(?! )[ -~]*(?<! )")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_MAX_DEPTH = 32


def repeating(message: JsonObject, schema: object = None) -> Headers:
    """`schema` is the `inputSchema` of the tool that is called. It says which arguments are repeated."""
    params = message.get("params")
    pairs = [
        (VERSION_HEADER, dig(params, "_meta", VERSION_KEY)),
        ("mcp-method", message.get("method")),
        ("mcp-name", dig(params, "name")),
        *_marked(schema, dig(params, "arguments"), _MAX_DEPTH),
    ]
    return tuple((name, _spelt(value)) for name, value in pairs if isinstance(value, str | int | float))


def _marked(schema: object, value: object, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(name := dig(schema, "x-mcp-header"), str) and _TOKEN.fullmatch(name):
        yield f"mcp-param-{name}", value
    if depth and isinstance(properties := dig(schema, "properties"), dict):
        for key, inner in properties.items():
            yield from _marked(inner, dig(value, key), depth - 1)


def _spelt(value: str | float) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if _PLAIN.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
