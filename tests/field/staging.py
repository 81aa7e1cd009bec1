"""One trial of a small shell agent under some faults."""

import shlex
from pathlib import Path

from tests.support.lab import probes

MODEL = {"script": [{"say": "one two three four"}], "protocol": "openai"}
MCP_HTTP = {"start": f'"$HK_PYTHON" -S {shlex.quote(str(Path(__file__).with_name("mcp_server.py")))}'}
MCP_STDIO = {"stdio": """while read -r line; do echo '{"jsonrpc":"2.0","id":1,"result":{}}'; done"""}

_HELPERS = r"""
post() { body=$1; shift; curl -fsSN -H 'content-type: application/json' -d "$body" "$@"; }
chat() { body=$1; shift; post "$body" "$OPENAI_BASE_URL/chat/completions" "$@"; }
ask() { text=$1; shift; chat '{"model":"m","messages":[{"role":"user","content":"'"$text"'"}]}' "$@"; }
stream() { chat '{"model":"m","stream":true,"messages":[{"role":"user","content":"hi"}]}' "$@"; }
rpc() { echo '{"jsonrpc":"2.0","id":1,"method":"'"$1"'","params":{"name":"'"$2"'"}}'; }
serve() { mkfifo in out; "$1" <in >out & exec 3>in 4<out; rm in out; }
answer() { while read -r line <&4; do case $line in *'"id"'*) return ;; esac; done; return 1; }
"""


def run(lab, script, *faults, service=MODEL, checks=(), timeout="60s", exit_code=0, **profile):
    campaign = {
        "agent": {"command": _HELPERS + script, "timeout": timeout},
        "services": {"api": service},
        "task": {"checks": list(checks), "degraded_after": "10m"},
        "profiles": {"trouble": {"faults": list(faults), **profile}},
        "controls": 0,
        "repeats": 1,
    }
    return lab.run(campaign, exit_code=exit_code)


def trial(*args, **options):
    [probe] = probes(run(*args, **options))
    return probe
