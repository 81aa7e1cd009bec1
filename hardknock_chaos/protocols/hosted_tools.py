"""Whether a generation does more at the provider than give a reply, and so must not be sent twice."""

import re

from hardknock_chaos.protocols.messages import JsonObject, dig, objects

# Those that the agent runs itself, or that only read. A type that is not known here may act.
_QUIET_TYPE = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|image_generation|advisor_\d+|(bash|memory)_\d+"
    r"|(computer|text_editor|web_fetch|(web|file|tool|x|browser)_search)(_\w+)?"
)
# Gemini's tools have no type: each key is one.
_QUIET_KEY = re.compile(
    r"functiondeclarations|computeruse|urlcontext|googlemaps|\w*(search|retrieval)", re.IGNORECASE
)


def acts_at_the_provider(body: JsonObject) -> bool:
    if body.get("mcp_servers") or body.get("container"):
        return True
    # Responses adds each turn to a `conversation`, and a stored `prompt` has tools that no request shows.
    if "messages" not in body and (body.get("conversation") or dig(body, "prompt", "id")):
        return True
    items = objects(body.get("input"))
    if any(item.get("type") == "mcp_approval_response" and item.get("approve") for item in items):
        return True
    listed = (holder.get("tools") for holder in (body, *items) if holder.get("type") != "mcp_list_tools")
    return any(_acts(tool) for each in listed for tool in objects([each] if isinstance(each, dict) else each))


def _acts(tool: JsonObject) -> bool:
    match tool.get("type"):
        case None:
            is_the_agents = "name" in tool or "function" in tool
            return not is_the_agents and not all(_QUIET_KEY.fullmatch(key.replace("_", "")) for key in tool)
        case "mcp":
            return tool.get("require_approval") != "always"
        case "shell":
            return dig(tool, "environment", "type") not in (None, "local")
        case kind:
            return not _QUIET_TYPE.fullmatch(str(kind))
