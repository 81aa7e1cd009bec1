"""An agent that passes its model's tool calls to an MCP server on stdio, and writes down the results.

With the argument `careless` it has a publicly reported bug at each place where `CAREFUL` is read."""

import codecs
import http.client
import json
import os
import subprocess
import sys
from typing import Any

CAREFUL = sys.argv[1:] != ["careless"]
_LONGEST_LINE = -1 if CAREFUL else 2**16

Json = dict[str, Any]


def serve() -> None:
    for line in sys.stdin:
        asked = json.loads(line)
        result: Json = {"tools": [{"name": "count"}, {"name": "echo"}]}
        if asked["method"] == "tools/call":
            result = {"content": [{"type": "text", "text": asked["params"]["arguments"]["text"]}]}
        sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}) + "\n")
        sys.stdout.flush()


def rpc(server: "subprocess.Popen[bytes]", method: str, **params: object) -> Json:
    assert server.stdin
    assert server.stdout
    server.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
    )
    server.stdin.flush()
    return dict(json.loads(server.stdout.readline(_LONGEST_LINE))["result"])


def ask(history: list[Json], tools: list[str]) -> tuple[list[Json], str | None]:
    """The model's tool calls, and why it stopped. None if it broke off or had no answer."""
    connection = http.client.HTTPConnection(os.environ["HK_LLM_URL"].split("/")[2])
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    asked = {"model": "m", "stream": True, "messages": history, "tools": offered}
    connection.request("POST", "/v1/chat/completions", json.dumps(asked))
    if (reply := connection.getresponse()).status != 200:
        sys.exit(reply.read().decode())
    text, decoder = "", codecs.getincrementaldecoder("utf-8")("replace")
    while piece := reply.read1():
        text += decoder.decode(piece, final=not CAREFUL)
    chunks = [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: {")]
    choices = [each["choices"][0] for each in chunks if each["choices"] or not CAREFUL]
    calls: dict[int, Json] = {}
    for part in (part for each in choices for part in each["delta"].get("tool_calls", ())):
        if calls.setdefault(part["index"], part) is not part:
            calls[part["index"]]["function"]["arguments"] += part["function"]["arguments"]
    has_refused = any("refusal" in each["delta"] for each in choices)
    return list(calls.values()), None if has_refused else choices[-1]["finish_reason"]


def run(server: "subprocess.Popen[bytes]", call: Json, tools: list[str]) -> str:
    name, text = call["function"]["name"], call["function"]["arguments"]
    if name not in tools:
        return f"Error: there is no tool {name}." if CAREFUL else sys.exit(f"No tool {name}.")
    if not text.endswith("}"):
        if CAREFUL:
            return "Error: the arguments are not JSON."
        text += '"}'
    said = rpc(server, "tools/call", name=name, arguments=json.loads(text))["content"][0]["text"]
    with open("work.txt", "a", encoding="utf-8") as work:  # noqa: PTH123 - pathlib is slow to import
        work.write(said.partition("\n")[0])
    return "Done."


def main() -> None:
    errors = subprocess.DEVNULL if CAREFUL else subprocess.PIPE
    server = subprocess.Popen([os.environ["HK_TOOLS_COMMAND"]], stdin=-1, stdout=-1, stderr=errors)
    pages = [rpc(server, "tools/list")]
    while CAREFUL and (cursor := pages[-1].get("nextCursor")):
        pages.append(rpc(server, "tools/list", cursor=cursor))
    tools = [tool["name"] for page in pages for tool in page["tools"]]
    history: list[Json] = [{"role": "user", "content": "Order a drink."}]
    for _ in range(6):
        calls, reason = ask(history, tools)
        if CAREFUL and reason not in ("stop", "tool_calls"):
            continue
        if not calls:
            return
        if CAREFUL:
            calls = list({each["id"]: each for each in calls}.values())
        if reason:  # The careless agent drops a reply that broke off, and keeps the results of its calls.
            history.append({"role": "assistant", "tool_calls": calls})
        history += [
            {"role": "tool", "tool_call_id": each["id"], "content": run(server, each, tools)}
            for each in calls
        ]
    sys.exit("The model never finished.")


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main()
