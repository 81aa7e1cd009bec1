"""The installed command, and the real mcp client."""

import asyncio
import shutil
import time

import httpx2
import psutil
import pytest
from mcp import MCPError

from hardknock_chaos.errors import leaves
from tests.bridge.parts import AGENT, call, campaign, diff, listen, outcome, over_http, over_stdio

pytestmark = pytest.mark.slow
THROTTLED = {"profile": "throttled", "levels": {"0.times": 1}}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_client_reads_lessons_and_has_a_patch_tested(lab, transport):
    agent = f"test -e fixed && {AGENT}"
    lab.run(campaign(lab))
    connect = over_stdio(lab)

    async def read(client):
        envelope = await call(client, "read_envelope")
        assert [(each["breaks_at"], each["stale"]) for each in envelope["envelopes"]] == [(1, True)]
        assert "429" in envelope["summary"]
        found = await call(client, "find_lessons", query="openai.RateLimitError: slow down")
        assert {(each["claim"], each["stale"]) for each in found["lessons"]} >= {("It fails.", True)}
        assert "429" in found["reflexes"][0]["trigger"]
        assert await call(client, "find_lessons", query="zebra") == {"lessons": [], "reflexes": []}

    async def session():
        async with connect as client:
            await read(client)
            # The check prints the hidden file in every trial, and `call` looks for it in every reply.
            idea = {"patch": diff("fixed", "", "yes\n"), "hypothesis": "A marker is missing."}
            result = await outcome(client, "request_experiment", **idea)
            assert (result["status"], result["sound"]) == ("supported", True), result
            assert result["comparisons"][0]["wins"] >= 5
            (lesson,) = (await call(client, "find_lessons", query="marker"))["lessons"]
            assert lesson.items() >= {"kind": "helps", **idea}.items()

    campaign(lab, agent, isolation="sandbox")  # The agent's code changes, so what is stored is stale.
    if transport == "http":
        connect = over_http(*listen(lab)[1:])
    asyncio.run(session())
    assert not (lab.folder / "work/fixed").exists()


def test_requests_share_the_limits_and_ignore_later_edits(lab):
    campaign(lab, limits={"trials": 4})

    async def session():
        async with over_stdio(lab) as client:
            campaign(lab, "exit 1\n", limits={"trials": 100})
            assert (await outcome(client, "request_trial", command="exit 1"))["trial"]["verdict"] == "pass"
            assert (await outcome(client, "request_trial", **THROTTLED))["trial"]["verdict"] == "fail"
            assert (await call(client, "describe_campaign"))["left"]["trials"] == 1
            cut_short = await outcome(client, "request_trial", **THROTTLED)
            assert not cut_short["sound"] and "trial" not in cut_short and "a limit" in cut_short["summary"]
            assert "used up limits.trials" in await call(client, "request_trial")

    asyncio.run(session())


def test_strangers_get_nothing_and_a_killed_bridge_leaves_no_process(lab):
    started = lab.folder / "started"
    campaign(lab, f"touch {started}; sleep 600\n")
    bridge, url, token = listen(lab)

    async def request(token):
        async with over_http(url, token) as client:
            return await call(client, "request_trial")

    for wrong in (None, token[:-1], token + "x"):
        with pytest.raises((MCPError, ExceptionGroup)) as raised:
            asyncio.run(request(wrong))
        assert isinstance(leaves(raised.value)[0], MCPError)
    good = {"Authorization": f"Bearer {token}"}
    attempts = [({}, 401), (good | {"Host": "example.invalid"}, 421), (good | {"Origin": "null"}, 403)]
    for headers, status in [*attempts, (good | {"Origin": "http://localhost:1"}, 403)]:
        assert httpx2.post(url, headers=headers, json={}, trust_env=False, timeout=60).status_code == status
    process = psutil.Process(bridge.pid)
    assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    assert not process.children()

    assert asyncio.run(request(token))["id"]
    while not started.exists():
        time.sleep(0.05)
    family = process.children(recursive=True)
    assert len(family) >= 2
    bridge.kill()
    while any(map(_is_alive, family)):
        time.sleep(0.05)


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
