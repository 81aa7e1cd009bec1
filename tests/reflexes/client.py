"""An MCP client that survives nothing. It calls a tool twice, and wants it from the named server."""

import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

tool, wanted = sys.argv[1:]
headers, command = {}, os.environ.get("HK_API_COMMAND")
server = command and subprocess.Popen([command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def send(method, **rest):
    line = json.dumps({"jsonrpc": "2.0", "method": method, **rest}).encode()
    if server:
        server.stdin.write(line + b"\n")
        body = "id" in rest and server.stdout.readline()
    else:
        reply = urlopen(Request(os.environ["HK_API_URL"] + "/mcp", line, headers))
        headers.setdefault("mcp-session-id", reply.headers["mcp-session-id"])
        body = reply.read()
    if "id" in rest:
        assert json.loads(body)["id"] == rest["id"]
        return json.loads(body)["result"]
    return None


send("initialize", id=10)
send("notifications/initialized")
assert tool in [each["name"] for each in send("tools/list", id=11)["tools"]]
for number in (12, 13):
    assert send("tools/call", id=number, params={"name": tool})["content"][0]["text"] == wanted
