"""Signed requests through the gateway's address, to a server that verifies them."""

import json
import sys

import pytest

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import Turn
from tests.support import probes
from tests.support.aws import ISOLATED, KEY_ID, SECRET, has_a_good_signature
from tests.support.dialects import CONVERSE, INVOKE
from tests.support.servers import serving
from tests.trial.grading.parts import contest, controls, verdicts

TOKEN = "dummySessionToken0nly4TestsK8dPq2Zx7Lm"
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": TOKEN}
SETTINGS = {**ISOLATED, "AWS_DEFAULT_REGION": "us-east-1"}
FRESH = {"AKIDFRESH": "freshDummySecret4TestsQ9"}
BOTO3 = """
    import os, time, urllib.request
    import boto3
    from botocore.config import Config

    time.sleep(float(os.environ.get("NAP", 0)))
    once = Config(retries={"total_max_attempts": 1})
    tools = [{"toolSpec": {"name": name, "inputSchema": {"json": {}}}} for name in ("add", "keep")]
    events = boto3.client("bedrock-runtime", config=once).converse_stream(
        modelId="arn:aws:bedrock:us-east-1:1:inference-profile/m:0",
        messages=[{"role": "user", "content": [{"text": "Go."}]}],
        toolConfig={"tools": tools},
    )["stream"]
    deltas = [each["contentBlockDelta"]["delta"] for each in events if "contentBlockDelta" in each]
    assert "".join(delta["text"] for delta in deltas) == "It is two."
    if url := os.environ.get("HK_FILES_URL"):
        s3 = boto3.client("s3", endpoint_url=url, config=Config(signature_version="s3v4"))
        s3.put_object(Bucket="b", Key="a b/../ü+=.txt", Body=b"data")
        urllib.request.urlopen(s3.generate_presigned_url("get_object", {"Bucket": "b", "Key": "a b"}))
"""


def aws(request):
    if not has_a_good_signature(request, {KEY_ID: SECRET, **FRESH}):
        return 403, '{"message": "no"}', {"x-amzn-ErrorType": "InvalidSignatureException"}
    if not request.path.startswith("/model/"):
        return 200, ""
    dialect = INVOKE if "/invoke" in request.path else CONVERSE
    reply = dialect.play(Request("POST", request.path, (), request.body), [Turn("It is two.")])
    return 200, reply.body, dict(reply.headers)


def curl(secret):
    return f"""curl -sf --aws-sigv4 aws:amz:us-east-1:sqs -u "{KEY_ID}:{secret}" "$HK_API_URL/q" -d a=1"""


def boto3_agent(lab, **env):
    command = [sys.executable, str(lab.write("agent.py", BOTO3))]
    return {"command": command, "env": SETTINGS | env, "pass_env": list(KEYS)}


@pytest.fixture
def keys(monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


def stored_text(lab, result):
    return json.dumps([result, *(lab.history(trial["id"]) for trial in result["trials"])])


def test_only_a_signature_that_is_good_is_made_anew(lab, keys):
    agents = {
        "right": {"command": curl("$AWS_SECRET_ACCESS_KEY"), "pass_env": list(KEYS)},
        "wrong": curl("x"),
    }
    with serving(aws) as server:
        result = lab.run(contest(agents, services={"api": {"url": server.url}}), exit_code=3)
    assert verdicts(result) == {"right": "pass", "wrong": "inconclusive"}
    assert controls(result)["wrong"]["cause"] == "cannot_sign"
    assert "intercept: true" in controls(result)["wrong"]["reason"]


def test_without_botocore_a_refusal_says_what_to_install(lab, keys, monkeypatch):
    monkeypatch.setattr(aws_events, "has_botocore", lambda: False)
    with serving(aws) as server:
        result = lab.run(contest({"a": curl(SECRET)}, services={"api": {"url": server.url}}), exit_code=3)
    assert "hardknock-chaos[aws]" in controls(result)["a"]["reason"]


def test_the_agent_signs_with_a_stand_in(lab, keys):
    seen = lab.folder / "seen"
    agent = f'echo "$AWS_SECRET_ACCESS_KEY" > {seen}; ' + curl("$AWS_SECRET_ACCESS_KEY")
    with serving(aws) as server:
        service = {"url": server.url, "auth": {"secret_env": "AWS_SECRET_ACCESS_KEY"}}
        result = lab.run(contest({"a": agent}, services={"api": service}))
    assert verdicts(result) == {"a": "pass"}
    assert SECRET not in seen.read_text()


@pytest.mark.slow
def test_boto3_is_signed_on_the_real_clock_and_after_a_fault_has_changed_its_request(lab, keys):
    with serving(aws) as server:
        services = {"llm": {"url": server.url, "protocol": "bedrock"}, "files": {"url": server.url}}
        profiles = {"p": {"faults": [{"kind": "drop_tool", "service": "llm", "tool": "add"}]}}
        agent = boto3_agent(lab, NAP="3600") | {"timeout": "2h"}
        result = lab.run(contest({"a": agent}, services=services, profiles=profiles, repeats=1, clock="skip"))
    assert [trial["verdict"] for trial in result["trials"]] == ["pass", "pass"]
    assert [b'"add"' in each.body for each in server.seen if "/model/" in each.path] == [True, False]
    assert len(server.seen) == 6
    assert server.seen[0].headers["x-amz-security-token"] == TOKEN
    assert not any(secret in stored_text(lab, result) for secret in KEYS.values())


@pytest.mark.slow
def test_a_bedrock_stream_is_recorded_as_text_without_secrets_and_replayed(lab, keys):
    cassette = lab.folder / "llm.cassette"
    with serving(aws) as server:
        service = {"url": server.url, "protocol": "bedrock", "replay": "all", "cassette": cassette.name}
        profiles = {
            "slow": {"faults": [{"kind": "latency", "delay": "1ms"}]},
            "cut": {"faults": [{"kind": "cut_stream", "after_events": 2}]},
        }
        agents = {"a": boto3_agent(lab)}
        result = lab.run(contest(agents, services={"llm": service}, profiles=profiles, repeats=1))
    assert {trial["profile"]: trial["verdict"] for trial in probes(result)} == {"slow": "pass", "cut": "fail"}
    assert len(server.seen) == 1
    assert "contentBlockDelta" in cassette.read_text()
    assert not any(secret in cassette.read_text() for secret in KEYS.values())


@pytest.mark.slow
def test_a_reflex_signs_with_the_keys_that_auth_refresh_prints(lab, keys):
    [(key_id, secret)] = FRESH.items()
    agent = {"command": curl("$AWS_SECRET_ACCESS_KEY"), "pass_env": list(KEYS)}
    with serving(aws) as server:
        service = {
            "url": server.url,
            "protocol": "bedrock",
            "auth": {"refresh": f"echo {key_id}:{secret}:{TOKEN}"},
        }
        profiles = {"p": {"faults": [{"kind": "stale_credentials"}]}}
        content = contest({"a": agent}, services={"api": service}, profiles=profiles, repeats=1)
        result = lab.run(content | {"verify_reflexes": True})
    [reflex] = result["reflexes"]
    assert (reflex["strategy"]["algorithm"], reflex["status"]) == (
        "refresh_credential_and_resend",
        "supported",
    )
    assert key_id in server.seen[-1].headers["authorization"]
    assert server.seen[-1].headers["x-amz-security-token"] == TOKEN


@pytest.mark.slow
def test_guard_finds_the_key_in_the_users_credentials_file(lab):
    lab.write("home/.aws/credentials", f"[work]\naws_secret_access_key = {SECRET}\n")
    with serving(aws) as server:
        path = lab.campaign({"agent": {"command": "true"}, "services": {"api": {"url": server.url}}})
        done = lab.cli("guard", path, "--", "sh", "-c", curl(SECRET), env={"HOME": str(lab.folder / "home")})
    assert done.returncode == 0, done.stderr
