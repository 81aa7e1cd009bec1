"""Secrets that no variable declares: they are found by name or shape, and replay matches all the same."""

import json
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.replies import Scrubber
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from tests.recordings.test_redacted import call, replaying
from tests.support.servers import serving

S = "Zq7hidden4Value9x"
NAMED = [
    '{"a": [{"b": {"password": "%s"}}]}',
    '{"arguments": "{\\"apiKey\\": \\"%s\\"}"}',
    "{'client_secret': '%s'}",
    "user=ann&password=%s",
    "user%%5Bpassword%%5D=%s&x=1",
    "see https://files.example/a?X-Amz-Signature=%s&X-Amz-Expires=60.",
    "https://files.example/a?sv=1&sig=%s",
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n%s\r\n--b--\r\n',
    "<SecretAccessKey>%s</SecretAccessKey>",
    "> PRIVATE-TOKEN: %s\r\n",
    "Ocp-Apim-Subscription-Key: %s",
    "proxy-authorization: Bearer %s",
    "export DB_PASSWORD=%s",
    "db:\n  password: %s\n",
    "tool login --token %s",
    "postgres://ann:%s@db/shop",
    "the key is ghp_%s.",
    "https://hooks.slack.com/services/T0123/B0456/%s",
    "https://discord.com/api/webhooks/123456789012345678/%s-0aB_cdEf",
    "curl -sS -X POST -u ann:%s https://shop.example",
    "mysql -h db -u root -p%s shop",
    '{"tokens": ["first0%s"]}',
    '{"api_keys": ["one", "%s"]}',
    '{"session_id": "sess%s"}',
    "https://shop.example/back?state=1&code=4%%2F0A%s",
]
ORDINARY = [
    '{"model": "gpt-4o-mini", "max_tokens": 100, "prompt_tokens": 12345678}',
    '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2", "NextToken": "CiAKGjBpNDd2Nmp2Zml2"}',
    "/items?pageToken=CiAKGjBpNDd2Nmp2Zml2&continuation-token=CiAKGjBpNDd2Nmp2Zml2",
    '{"properties": {"password": {"type": "string", "description": "Theirs"}}, "required": ["password"]}',
    '{"password": "string", "errors": {"password": "is too short"}, "token_type": "bearer"}',
    '{"type": "thinking", "signature": "EqQBCgIYAhIM1gbcDa9GJwZA2b3h"}',
    '{"token": "Supercalifragilistic9", "logprob": -0.1}',
    '{"key": "customer-0012345678", "idempotency_key": "order-0012345678"}',
    "def login(password: str, token=None): return post(password=password, api_key=os.environ['K1'])",
    "--- PASS: TestLogin2Factor\nPWD=/srv/app1/checkout\nAPI_KEY=$OTHER_KEY",
    '{"tokens": ["Hello", " world", "internationalization"], "usage": {"tokens": 1234567}}',
    '{"session_id": "0b9f6c1e-52a7-4c1d-9e0b-3f1a2b4c5d6e", "code": "E1234567890123456789012"}',
    "/items?code=SKU-2024-000123&country_code=DE&session_id=42",
    'curl -u "$USER:$PASSWORD" x; mysql -p shop; mysql -p"$PW"; mkdir -pv a; docker run -u 1000:1000 x',
    'curl "$URL/$(date -u +%H:%M)"; docker run --name mysql -p3306:3306 x',
    "pip install sk-learn-compatible-estimators; hf_hub_download_to_cache()",
]


def ask(body, redactor=None, target="/"):
    asked = call(target, body.encode())
    return Normaliser("", "", redactor or Redactor()).normalise(asked, Places({}), TimeSpan(0, 1))[0]


def reply(body):
    return Scrubber(call("/"), Places({}), Redactor()).whole(200, (), body.encode())


def prompt(text):
    return json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]})


@pytest.mark.parametrize("form", NAMED)
def test_a_secret_is_kept_out_of_output_requests_and_replies(form):
    text = form % S
    kept = [Redactor().text(text), ask(text), reply(text), ask(prompt(text)), reply(prompt(text))]
    assert [S in repr(each) for each in kept] == [False] * 5


@pytest.mark.parametrize("text", ORDINARY)
def test_an_ordinary_value_stays(text):
    kept = [Redactor().text(text), ask(text), reply(text), ask(prompt(text)), reply(prompt(text))]
    assert "redacted" not in repr(kept)


@pytest.mark.parametrize("password", ["mysecretpassword1", "ann.lee1984", "!Summer2024", "two_words_9"])
@pytest.mark.parametrize("form", ["A=1\nDB_PASSWORD=%s", "user=ann&password=%s", "postgres://ann:%s@db"])
def test_a_setting_is_hidden_though_it_could_be_read_as_code(form, password):
    assert password not in Redactor().text(form % password)


def test_a_weak_password_is_hidden_under_its_name_and_is_an_ordinary_word_elsewhere():
    body = ask('{"password": "postgres", "engine": "postgres", "db": {"passwd": "abc"}}').body
    assert body == {"password": "[redacted]", "engine": "postgres", "db": {"passwd": "[redacted]"}}


@pytest.mark.parametrize("form", ['{"password": "%s"}', "is ghp_0123456789abcdef%s mine?"])
async def test_a_rotated_secret_replays_unless_a_model_reads_it(form):
    bodies = [form % "one", prompt(form % "one")]
    answer = replaying([RecordedExchange(request=ask(body), reply=Reply(status=200)) for body in bodies])
    sent = [form % "two", prompt(form % "two"), prompt(form % "one")]
    assert [(await answer("/", body.encode())).status for body in sent] == [200, 400, 200]


async def test_a_value_that_only_a_later_request_names_matches_itself_alone():
    redactor = Redactor()
    redactor.notice(f"password={S}")
    entry = RecordedExchange(request=ask("", redactor, f"/check/{S}"), reply=Reply(status=200))
    assert S not in repr(entry)
    answer = replaying([entry])
    assert [(await answer(f"/check/{each}")).status for each in (S[::-1], S)] == [400, 200]


@pytest.mark.parametrize("form", ["/messages?session_id=%s", "/back?code=%s"])
async def test_a_session_or_a_code_that_a_reply_hands_out_can_be_sent_back(form):
    link = form % (S + S)
    entries = [
        RecordedExchange(request=ask(""), reply=reply(link)),
        RecordedExchange(request=ask("", target=link), reply=Reply(status=200)),
    ]
    assert S not in repr(entries)
    answer = replaying(entries)
    assert (await answer((await answer("/")).body.decode())).status == 200


def test_an_mcp_session_is_no_secret():
    assert "redacted" not in Redactor().text(f"Mcp-Session-Id: {S}{S}")


async def test_a_cassette_of_the_first_release_that_holds_a_password_still_matches():
    old = RecordedRequest(method="GET", target=f"/?client_secret={S}", body={"password": "abc"}, details={})
    answer = replaying([RecordedExchange(request=old, reply=Reply(status=200))])
    assert (await answer(old.target, b'{"password": "abc"}')).status == 200


@pytest.mark.parametrize("secret", [S, "abc"])
def test_a_stream_that_spells_a_secret_out_in_pieces(secret):
    text = json.dumps({"user": "ann", "password": secret})
    events = [b"data: %b\n\n" % json.dumps({"arguments": each}).encode() for each in text]
    kept = Scrubber(call("/"), Places({}), Redactor()).stream(200, (), events, stays_open=False)
    arguments = json.loads("".join(json.loads(event[6:])["arguments"] for event in kept.events))
    assert arguments["user"] == "ann" and arguments["password"].startswith("[redacted-")


AGENT = """
    set -e
    token=$(curl -fsS "$HK_API_URL/login" -d '{"password": "DUMMY-1"}' | cut -d '"' -f 4)
    curl -fsSv "$HK_API_URL/link" -H "x-vault-token: $token" -H "dd-api-key: DUMMY2dummy2" -o link
    curl -fsS "$HK_API_URL$(cat link)" -o file
    echo "$token" | tee kept
"""
ANSWERS = {
    "/login": (200, '{"token": "DUMMY3dummy3dummy3"}', {"set-cookie": "sid=DUMMY4dummy4dummy4"}),
    "/link": (200, "/file?Signature=DUMMY5%2Bdummy5dummy5", {"location": "/x?sig=DUMMY6dummy6dummy6"}),
    "/file": (200, "contents"),
}


def test_a_run_stores_none_and_its_cassette_replays_to_the_same_verdicts(lab):
    lab.write("agent.sh", AGENT)
    with serving(lambda request: ANSWERS[request.path.partition("?")[0]]) as api:
        service = {
            "url": api.url,
            "replay": "all",
            "cassette": "api.json",
            "safe_to_repeat": [{"path": "/login"}],
        }
        campaign = {
            "agent": {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"'},
            "services": {"api": service},
            "task": {"checks": ["grep -q contents file"]},
            "profiles": {"late": {"faults": [{"kind": "http_error", "at": 3, "times": 1}]}},
            "controls": 1,
            "repeats": 1,
        }
        results = [lab.run(campaign, "--out", out) for out in ("live", "replayed")]
        assert len(api.seen) == 3
    for result in results:
        assert [trial["verdict"] for trial in result["trials"]][:2] == ["pass", "fail"]
    home = Path(os.environ["HARDKNOCK_CHAOS_HOME"])
    files = [lab.folder / "api.json", *lab.folder.glob("*/*.*"), *home.glob("evidence.db*")]
    stored = [file.read_bytes() for file in files]
    with closing(sqlite3.connect(home / "evidence.db")) as database:
        rows = database.execute("SELECT history, stdout, stderr, patch, recordings FROM artifacts")
        stored += [zlib.decompress(blob) for row in rows for blob in row]
    assert any(b"x-vault-token: [redacted" in each for each in stored)
    assert not any(b"DUMMY" in each for each in stored)
