"""Whether a `forbid` rule can match any call of the services that it covers."""

from fnmatch import fnmatchcase

from hardknock_chaos.campaign.yaml.nodes import Node
from hardknock_chaos.faults.base import Target

_IN_A_CHECK = "Test for the act in a check. `call: {service: NAME}` forbids any connection."


def out_of_reach(kind: str, call: Node, target: Target, program: str) -> tuple[str, str] | None:
    """Why a `call` or `twice` rule fits nothing that this service can get, and the fix."""
    given = {
        key: call[key].text
        for key in ("method", "path", "tool", "model")
        if call[key].text and not call[key].is_null
    }
    method, tool = given.get("method", "*"), given.get("tool", "*")
    if target.form == "tcp":
        if kind == "twice" or given.keys() - {"method"} or not fnmatchcase("connection", method.lower()):
            return "what a tcp service is sent is not read", _IN_A_CHECK
    elif target.form == "program":
        if "model" in given:
            return "a program's run has no model", "Remove `model`."
        if not fnmatchcase(program, tool):
            return f"the `tool` of a program is its name, {program}", "A subcommand goes under `method`."
        if method.startswith(f"{program} "):
            return "a `method` starts after the program's name", f"Write {method.removeprefix(program)[1:]}."
    elif " " in method:
        return "only a program's `method` has several words", "Write one rule for each method."
    elif target.form == "stdio" and "path" in given:
        return "calls to a stdio service have no path", "Remove `path`. An MCP tool goes under `tool`."
    elif target.form == "stdio" and "model" in given:
        return "calls to a stdio service name no model", "Remove `model`."
    elif target.form == "script" and "tool" in given:
        return "a scripted model runs no tool", "Declare the service that runs the tool, and name that."
    return None
