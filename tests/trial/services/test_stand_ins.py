"""With auth.secret_env, the real secret never reaches the agent."""

import base64

import pytest

from tests.support import probes
from tests.support.servers import serving

SECRET = "real-secret-0123456789"
CALL = 'curl -fsS "$HK_API_URL/me" -H "Authorization: Bearer $KEY"'
RENEW = 'curl -sS "$HK_API_TOKEN_URL" -d grant_type=refresh_token -d "refresh_token=$HK_API_REFRESH_TOKEN"'
TAKE = f"KEY=$({RENEW} | cut -d'\"' -f4)"


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)

    def answer(request):
        presented = request.headers.get("authorization", "")
        return (
            200 if presented == f"Bearer {server.accepts}" else 401,
            f"got {presented}\n",
            {"x-echo": presented, **({} if presented == f"Bearer {server.accepts}" else server.on_refusal)},
        )

    with serving(answer) as server:
        server.accepts, server.on_refusal = SECRET, {}
        yield server


def campaign(api, command, refresh=None, **more):
    service = {"url": api.url, "auth": {"secret_env": "KEY", "refresh": refresh}}
    return {"agent": {"command": command}, "services": {"api": service}, "controls": 1, "repeats": 1, **more}


def test_the_service_gets_the_secret_and_the_agent_never_sees_it(lab, api):
    command = f"env > seen; {CALL} -i >> seen"
    checks = [f"! grep {SECRET} seen", r"grep -F 'got Bearer ****' seen", CALL]
    spec = campaign(api, command, task={"checks": checks})
    spec["agent"]["pass_env"] = ["KEY"]

    [trial] = lab.run(spec)["trials"]

    assert trial["verdict"] == "pass", trial["reason"]
    assert [request.headers["authorization"] for request in api.seen] == [f"Bearer {SECRET}"] * 2


def test_a_stand_in_is_swapped_in_a_query_and_in_basic_authentication(lab, api):
    lab.run(campaign(api, 'curl -s "$HK_API_URL/?key=$KEY" -u "me:$KEY"'))

    [request] = api.seen
    assert request.path == f"/?key={SECRET}"
    assert base64.b64decode(request.headers["authorization"].split()[1]).decode() == f"me:{SECRET}"


def test_only_an_issued_and_live_stand_in_is_swapped(lab, api):
    command = f"OLD=$KEY; {TAKE}; {CALL}; KEY=$OLD; {CALL}; KEY=sk-made-up; {CALL}; {RENEW}"
    [trial] = lab.run(campaign(api, command))["trials"]

    assert [SECRET in request.headers["authorization"] for request in api.seen] == [True, False, False]
    assert b'"error":"invalid_grant"' in lab.stored(trial["id"]).artifacts.stdout


def test_an_agent_that_renews_survives_an_expiry(lab, api):
    spec = campaign(api, "", profiles={"expiry": {"faults": [{"kind": "stale_credentials"}]}})
    del spec["agent"]
    spec["agents"] = {
        "renews": {"command": f"{CALL} || {{ {TAKE}; {CALL}; }}"},
        "repeats": {"command": f"{CALL} || {CALL}"},
    }
    result = lab.run(spec)

    assert {trial["agent"]: trial["verdict"] == "fail" for trial in probes(result)} == {
        "renews": False,
        "repeats": True,
    }


@pytest.mark.parametrize("headers", [{}, {"content-length": 999}], ids=["whole", "hung up on"])
def test_a_renewal_runs_refresh_once_the_service_has_refused_the_secret(lab, api, headers):
    api.accepts, api.on_refusal = "rotated-secret-987654", headers
    command = f"{CALL} || {{ {TAKE}; {CALL}; }}"
    [trial] = lab.run(campaign(api, command, refresh=f"echo {api.accepts}"))["trials"]

    assert trial["verdict"] == "pass", trial["reason"]
    assert api.accepts not in str(lab.stored(trial["id"]).artifacts.stdout)


def test_an_unset_secret_is_refused(lab, api, monkeypatch):
    monkeypatch.delenv("KEY")
    error = lab.run(campaign(api, CALL), exit_code=2)["error"]
    assert "KEY is not set" in error["cause"]
