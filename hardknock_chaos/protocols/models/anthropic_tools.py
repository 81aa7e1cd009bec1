"""The places in which a request to Anthropic's API offers a tool, or refers to one."""

from collections.abc import Callable

from hardknock_chaos.protocols.messages import JsonObject, dig, objects
from hardknock_chaos.protocols.models.base import names

IsDropped = Callable[[str], bool]

_CHANGES = ("tool_addition", "tool_removal")
_NOTHING_LEFT = {"type": "text", "text": "No such tool is available."}


def offered(body: JsonObject) -> list[str]:
    blocks = [block for message in objects(body.get("messages")) for block in objects(message.get("content"))]
    added = [dig(block, "tool", "definition") for block in blocks if block.get("type") == "tool_addition"]
    found = [name for tool in objects(body.get("tools")) + objects(added) for name in _names_in(tool)]
    return list(dict.fromkeys(found))


def _names_in(tool: JsonObject) -> list[str]:
    """A tool's name or, for a toolset, those of the members that the request names and does not turn off."""
    configs = tool["configs"] if isinstance(tool.get("configs"), dict) else {}
    members = [*names(objects(tool.get("tools"))), *configs]
    return names([tool]) or [name for name in members if dig(configs, name, "enabled") is not False]


def without(original: JsonObject, is_dropped: IsDropped) -> JsonObject:
    """The request without those tools. The API refuses one that still refers to a tool which it lacks."""
    body = dict(original)
    tools = [kept for tool in objects(body.pop("tools", None)) if (kept := _kept_tool(tool, is_dropped))]
    if tools and all(tool.get("defer_loading") for tool in tools):  # the API wants one that is loaded
        tools = [{**tool, "defer_loading": False} for tool in tools]
    if tools:
        body["tools"] = tools
    if not tools or any(map(is_dropped, names([body.get("tool_choice")]))):
        body.pop("tool_choice", None)
    if isinstance(body.get("messages"), list):
        body["messages"] = [_kept_content(message, is_dropped) for message in objects(body["messages"])]
    return body


def _kept_tool(tool: JsonObject, is_dropped: IsDropped) -> JsonObject | None:
    if not (dropped := list(filter(is_dropped, _names_in(tool)))):
        return tool
    if names([tool]):
        return None
    configs = tool["configs"] if isinstance(tool.get("configs"), dict) else {}
    return {**tool, "configs": configs | {name: {"enabled": False} for name in dropped}}


def _kept_content(holder: JsonObject, is_dropped: IsDropped) -> JsonObject:
    """A message or a tool's result, without its blocks about a dropped tool. It may not become empty."""
    if not (blocks := objects(holder.get("content"))):
        return holder
    kept = [each for block in blocks if (each := _kept_block(block, is_dropped))]
    return {**holder, "content": kept or [_NOTHING_LEFT]}


def _kept_block(block: JsonObject, is_dropped: IsDropped) -> JsonObject | None:
    kind = block.get("type")
    if kind == "tool_reference":
        return None if is_dropped(str(block.get("tool_name"))) else block
    if kind == "tool_result":
        return _kept_content(block, is_dropped)
    if kind in _CHANGES and isinstance(definition := dig(block, "tool", "definition"), dict):
        kept = _kept_tool(definition, is_dropped)
        return kept and {**block, "tool": {**block["tool"], "definition": kept}}
    if kind in _CHANGES:
        return None if any(map(is_dropped, names([block.get("tool")]))) else block
    if references := objects(dig(block, "content", "tool_references")):
        left = [each for each in references if _kept_block(each, is_dropped)]
        return {**block, "content": {**block["content"], "tool_references": left}}
    return block
