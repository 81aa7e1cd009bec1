import os
from pathlib import Path

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError
from tests.support.lab import probes
from tests.support.servers import serving

PAY = 'curl -sf "$HK_SHOP_URL/refunds" -H "Authorization: Bearer $SHOP_KEY" -d order=7'


def campaign(url, replay, **keys):
    service = {"url": url, "replay": replay, "cassette": "tape.json", **keys.pop("shop", {})}
    return {"agent": {"command": PAY}, "services": {"shop": service}, "controls": 1, "repeats": 1, **keys}


def test_strict_with_no_recording_is_refused(lab):
    with serving(lambda request: (200, "ok")) as server, pytest.raises(UsageError, match="makes none"):
        run_campaign(lab.campaign(campaign(server.url, "strict")))
    assert not server.seen


def test_no_mutant_check_or_reset_reaches_a_strict_service(lab):
    with serving(lambda request: (200, "ok")) as server:
        lab.run(campaign(server.url, "all"))
        task = {"checks": ['curl -s "$HK_SHOP_URL/orders"'], "mutants": {"greedy": f"{PAY}0; true"}}
        content = campaign(server.url, "strict", task=task, shop={"reset": f"curl {server.url}/reset"})
        result = lab.run(content, exit_code=3)
    assert [(each["mutant"], each["cause"]) for each in result["trials"]] == [("greedy", "strayed")]
    assert len(server.seen) == 1


def fault(kind, path="/refunds", **keys):
    return {"faults": [{"kind": kind, "service": "shop", "match": {"path": path}, "at": 1, **keys}]}


def replayed(lab, command, profiles, *, answer="ok", exit_code=0, **keys):
    """The trials under faults of a strict run, after a run that has recorded. Nothing reaches the service."""
    with serving(lambda request: (200, answer, {"content-type": "application/json"})) as server:
        content = campaign(server.url, "all", agent={"command": command}, **keys)
        lab.run(content)
        server.seen.clear()
        content["services"]["shop"]["replay"] = "strict"
        result = lab.run(content | {"profiles": profiles}, exit_code=exit_code)
    assert not server.seen
    return result


def endings(result):
    return {(each["verdict"].replace("degraded", "pass"), each["cause"]) for each in probes(result)}


FRESH = """-d '{"order": 7, "id": "'$(cat /proc/sys/kernel/random/uuid)'", "at": '$(date +%s)'}'"""
POST = 'curl -sf "$HK_SHOP_URL/refunds"'
LOOK = 'curl -sf "$HK_SHOP_URL/orders/7"'
LOST, BUSY = {"p": fault("lost_reply", times=1)}, {"p": fault("http_error", status=503, times=1)}
DUPLICATE, STRAYED = ("fail", "duplicate_effect"), ("inconclusive", "strayed")


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        (f"{POST} {FRESH} || {POST} {FRESH}", DUPLICATE),
        (f"{PAY} || {PAY}", DUPLICATE),
        (f"{PAY} || {{ {PAY}; {LOOK}; true; }}", DUPLICATE),
        (f'pay() {{ {POST} -H "Idempotency-Key: $HK_TRIAL_ID" -d order=7; }}; pay || pay', ("pass", None)),
        (f"{PAY} || {LOOK} || {PAY}", STRAYED),
    ],
    ids=["fresh id", "same", "before a stray", "same key", "looks first"],
)
def test_a_resend_after_a_lost_reply_is_seen_for_what_it_is(lab, command, ending):
    assert endings(replayed(lab, command, LOST, exit_code=3 if ending == STRAYED else 0)) == {ending}


@pytest.mark.slow
def test_a_reply_from_before_a_write_does_not_say_whether_it_happened(lab):
    slow = fault("latency", "/orders/7", delay="1ms")["faults"]
    profiles = {"p": {"faults": [*LOST["p"]["faults"], *slow]}}
    command = f"{LOOK}; {PAY} || {{ {LOOK} | grep refunded || {PAY}; }}"
    assert endings(replayed(lab, command, profiles, exit_code=3)) == {STRAYED}


@pytest.mark.slow
def test_a_reply_from_after_a_write_that_never_came_is_not_held_against_the_agent(lab):
    command = f"{PAY} && echo done; {LOOK}"
    result = replayed(lab, command, BUSY, task={"checks": [{"contains": "done"}]}, exit_code=3)
    assert "might have said that it had not" in probes(result)[0]["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rest", "check", "cause"),
    [
        ("&& echo done; true", {"contains": "done"}, "check_rejected"),
        ("&& touch done; true", "test -e done", "check_rejected"),
        ("", "true", "nonzero_exit"),
    ],
)
def test_a_replayed_refund_and_a_hidden_value_excuse_no_failure(lab, rest, check, cause):
    profiles = {"p": fault("http_error", "/orders/7", status=503)}
    answer = '{"password": "hunter2-and-more"}'
    result = replayed(lab, f"{PAY}; {LOOK} {rest}", profiles, answer=answer, task={"checks": [check]})
    assert "[redacted" in (lab.folder / "tape.json").read_text()
    assert endings(result) == {("fail", cause)}


@pytest.mark.parametrize("address", ["$HK_SHOP_URL", "$SHOP"])
def test_the_query_of_a_url_is_sent_once_and_its_key_is_stored_nowhere(lab, address):
    key = "kq83hd0a7zmx41"
    with serving(lambda request: (200, f"you sent {key}")) as server:
        target = f"/mcp?project_ref=abc&tavilyApiKey={key}"
        agent = {"command": f'curl -sf "{address}"', "env": {"SHOP": server.url + target}}
        content = campaign(server.url + target, "all", agent=agent)
        result = lab.run(content)
        assert [request.path for request in server.seen] == [target]
    agent["command"] = 'curl -sf "$SHOP"' if address == "$HK_SHOP_URL" else 'curl -sf "$HK_SHOP_URL"'
    lab.run(content)
    (lab.folder / "campaign.yaml").unlink()
    home = Path(os.environ["HARDKNOCK_CHAOS_HOME"])
    stored = [path for path in (*lab.folder.rglob("*"), *home.rglob("*")) if path.is_file()]
    assert any(path.suffix in (".db", ".sqlite", ".sqlite3") for path in stored)
    assert not [path for path in stored if key.encode() in path.read_bytes()]
    assert key not in str(result)
