"""A campaign whose grader has words that no caller may see, and the real client."""

import asyncio
import contextlib
import difflib
import os
import re
from functools import partial

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.request_queue import RequestQueue
from hardknock_chaos.bridge.tools import server_for
from hardknock_chaos.campaign.loading.loader import load_campaign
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


def over_stdio(lab, *options):
    arguments = ["bridge", "campaign.yaml", *options]
    return Client(
        StdioServerParameters(command=str(COMMAND), args=arguments, env=dict(os.environ), cwd=lab.folder)
    )


async def call(client, tool, hidden=CANARY, **arguments):
    """What it returned, or the words of its refusal. Neither may have the `hidden` text."""
    result = await client.call_tool(tool, arguments)
    assert hidden not in result.model_dump_json()
    return result.content[0].text if result.is_error else result.structured_content


async def outcome(client, tool, hidden=CANARY, **arguments):
    id = (await call(client, tool, hidden, **arguments))["id"]
    fetch = partial(call, client, "fetch_result", hidden, id=id, wait_seconds=20)
    while (result := await fetch())["state"] in ("queued", "running"):
        await asyncio.sleep(0)
    return result


def serve(file, is_trusted=False):
    """The server in this process."""
    frozen = FrozenCampaign.of(load_campaign(file), is_trusted=is_trusted)
    return server_for(frozen, RequestQueue(frozen))


def ask(server, tool, how=call, **arguments):
    async def session():
        async with Client(server) as client:
            return await how(client, tool, **arguments)

    return asyncio.run(session())
