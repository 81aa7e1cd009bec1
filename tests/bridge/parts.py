"""A campaign whose grader has words that no caller may see, and the real client."""

import asyncio
import contextlib
import difflib
import os
import re

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.lab import COMMAND

CANARY = "canary-7f3a"
AGENT = 'curl -fsS -d \'{"model":"m","messages":[]}\' "$HK_LLM_URL/chat/completions" >reply\n'


def campaign(lab, agent=AGENT, **changes):
    lab.write("work/agent.sh", agent)
    lab.write("work/locked.txt", "as it is\n")
    lab.write("work/secret/expected", f"{CANARY}\n")
    throttle = {"kind": "http_error", "service": "llm", "status": 429, "times": {"sweep": [1, 2]}}
    task = {
        "checks": [{"name": CANARY, "run": "cat secret/expected; test -s reply"}],
        "hidden": ["secret"],
        "forbid": [{"change": "locked.txt"}],
        "noop_passes": False,
        "degraded_after": "60s",
    }
    spec = {
        "workspace": "work",
        "agent": {"command": "sh agent.sh"},
        "task": task,
        "services": {"llm": {"script": [{"say": "hello"}]}},
        "profiles": {"throttled": {"faults": [throttle]}},
        "controls": 1,
        "repeats": 1,
    }
    return lab.campaign(spec | changes)


def diff(path, before, after):
    source = f"a/{path}" if before else "/dev/null"
    return "".join(difflib.unified_diff(before.splitlines(True), after.splitlines(True), source, f"b/{path}"))


def listen(lab, *options):
    """The bridge's process, its URL and its token."""
    process = lab.popen("bridge", "campaign.yaml", "--http", "--token-file", "token", *options)
    said = process.stderr.readline()
    url = re.search(r"http://\S+", said)
    assert url, said
    return process, url[0], (lab.folder / "token").read_text().strip()


@contextlib.asynccontextmanager
async def over_http(url, token):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


def over_stdio(lab):
    arguments = ["bridge", "campaign.yaml"]
    return Client(
        StdioServerParameters(command=str(COMMAND), args=arguments, env=dict(os.environ), cwd=lab.folder)
    )


async def call(client, tool, **arguments):
    """What it returned, or the words of its refusal."""
    result = await client.call_tool(tool, arguments)
    assert CANARY not in result.model_dump_json()
    return result.content[0].text if result.is_error else result.structured_content


async def outcome(client, tool, **arguments):
    id = (await call(client, tool, **arguments))["id"]
    while (result := await call(client, "fetch_result", id=id, wait_seconds=20))["state"] in (
        "queued",
        "running",
    ):
        await asyncio.sleep(0)
    return result
