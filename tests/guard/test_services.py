"""Reflexes and rules on the wire."""

import json
import sys
from pathlib import Path

import pytest
import trio

from hardknock_chaos import run_campaign
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.firings import firings_of
from hardknock_chaos.evidence.store import open_evidence, read_evidence
from hardknock_chaos.guard.log import GuardLog
from hardknock_chaos.guard.run import GuardedJob, guard
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.reflexes.restart import Restart
from hardknock_chaos.scheduler.commands import verify
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.studies.fixes.identity import scope_of
from tests.guard.parts import campaign, reflex
from tests.support import ROOT
from tests.support.servers import serving

STATUS = "curl -s -o /dev/null -w '%{http_code}\\n'"


def answering(*statuses):
    left = list(statuses)
    return serving(lambda request: (left.pop(0) if left else 200, "{}"))


def test_a_reflex_acts_with_the_real_secret_and_is_recorded(lab, guarded, monkeypatch):
    monkeypatch.setenv("API_KEY", "the-real-secret")
    with answering(429, 429) as server:
        file = campaign(lab, {"api": {"url": server.url, "auth": {"secret_env": "API_KEY"}}})
        script = f'echo $API_KEY; {STATUS} -H "authorization: Bearer $API_KEY" $HK_API_URL/'
        out, _ = guarded(file, script, reflex(file))
    assert out.split()[1] == "200" and "the-real-secret" not in out
    assert [each.headers["authorization"] for each in server.seen] == ["Bearer the-real-secret"] * 3
    assert read_evidence(lambda evidence: firings_of(evidence, "x-1")).outcomes == {"fired": 2}


def test_broken_evidence_does_not_break_the_command(lab, guarded, monkeypatch):
    monkeypatch.setenv("HARDKNOCK_CHAOS_HOME", str(lab.write("a-file", "")))
    with answering(429) as server:
        file = campaign(lab, {"api": {"url": server.url}})
        out, told = guarded(file, f"{STATUS} $HK_API_URL/", reflex(file))
    assert out == "200\n" and "1 firing not recorded" in told


def test_only_armed_supported_reflexes_in_scope_act(lab, guarded):
    with answering(429) as server:
        file = campaign(lab, {"api": {"url": server.url}})
        unfit = [
            reflex(file, "x-1", armed=False),
            reflex(file, "x-2", status="contradicted"),
            reflex(file, "x-3", scope={"agent": "other"}),
            reflex(file, "x-7", service="gone"),
        ]
        out, told = guarded(file, f"{STATUS} $HK_API_URL/", *unfit)
    assert out == "429\n"
    assert [line.split(" is not applied")[0] for line in told.splitlines()] == ["x-7"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"scope": {"identity": "0"}}, "settings or files have changed"),
        ({"scope": {"version": "1.0"}}, "from version 1.0"),
        ({"stale": True}, "a later run"),
    ],
)
def test_reflexes_still_act_after_a_change_which_is_said_once(lab, guarded, change, said):
    with answering(429) as server:
        file = campaign(lab, {"api": {"url": server.url}})
        reflexes = [reflex(file, id, **change) for id in ("x-1", "x-2")]
        out, told = guarded(file, f"{STATUS} $HK_API_URL/", *reflexes)
    assert out == "200\n"
    assert told.count(said) == 1 and "still applying x-1, x-2" in told


def test_reports_and_a_baseline_among_the_agents_files_do_not_make_it_another(lab, guarded):
    lab.write("own/agent.py", "first")
    profiles = {"p": {"faults": [{"kind": "kill_agent", "after": "1h"}]}}
    agent = {"command": "true", "files": ["own"]}
    file = lab.campaign({"agent": agent, "profiles": profiles, "controls": 1, "limits": {"trials": 1}})
    result = run_campaign(file, out=lab.folder / "own/out")
    assert (lab.folder / "own/out/result.json").exists()
    lab.write("own/base.json", '{"format": 1, "baseline": "b"}')
    scope = scope_of("agent", result.pins, [])
    learned = reflex(file, service=None, scope=scope, strategy=Restart().model_dump())
    learned.provenance["condition"] = {"faults": [], "levels": {}}
    assert guarded(file, "true", learned)[1] == ""
    assert verify(learned, load_campaign(file), RunOptions()).pins["agents"] == result.pins["agents"]
    lab.write("own/agent.py", "second")
    assert "files have changed" in guarded(file, "true", learned)[1]


def test_another_model_is_reported_once(lab, guarded):
    file = campaign(lab, {"api": {"protocol": "openai", "script": [{"say": "hi"}]}})
    ask = f"""{STATUS} --json '{{"model":"new","messages":[]}}' $OPENAI_BASE_URL/chat/completions"""
    _, told = guarded(file, f"{ask}; {ask}", reflex(file, scope={"models": ["old"]}), scripted=True)
    assert told.count("x-1 was verified with old, not new") == 1


def test_forbidden_http_calls_never_arrive(lab, guarded):
    rules = [{"call": {"method": "DELETE", "path": "/users/*"}}, {"twice": {"method": "POST"}}]
    calls = [
        ("-X DELETE $HK_API_URL/%75sers/1", 403),
        *[("-d a $PAY", 200)] * 2,
        ("-d b $PAY", 409),
        ("-d b $PAY -H idempotency-key:k", 500),
        ("-d b $PAY -H idempotency-key:other", 403),
        ("-d b $PAY -H idempotency-key:k", 200),
        ("-d 'sum=5&mine=9f86d081' $PAY", 500),
        ("-d 'sum=5&mine=2c26b46b' $PAY", 403),
        ("-d 'sum=5&mine=fcde2b2e' $PAY", 403),
        ("-d 'sum=5&order_id=9f86d081' $PAY", 500),
        ("-d 'sum=5&order_id=2c26b46b' $PAY", 200),
    ]
    with answering(*(status for _, status in calls if status != 403)) as server:
        script = "PAY=$HK_API_URL/pay; " + "; ".join(f"{STATUS} {call}" for call, _ in calls)
        out, told = guarded(campaign(lab, {"api": {"url": server.url}}, rules), script)
    assert out.split() == [str(status) for _, status in calls]
    assert len(server.seen) == 8 and "4 calls refused" in told


def test_a_rule_that_guard_cannot_enforce_is_refused(lab):
    file = campaign(lab, {"db": {"tcp": "127.0.0.1:9"}}, [{"call": {"service": "db"}}])
    with pytest.raises(UsageError, match="cannot enforce"):
        GuardedJob.of(load_campaign(file), None, None, None)


def test_a_reflex_resends_only_what_had_no_effect(lab, guarded):
    with answering(429, 503) as server:
        services = {"api": {"url": server.url, "safe_to_repeat": [{"method": "POST"}]}}
        file = campaign(lab, services, [{"twice": {"method": "POST"}}])
        out, _ = guarded(file, "curl -s -d a $HK_API_URL/pay", reflex(file))
    assert len(server.seen) == 2 and "forbids the same call of POST /pay on api twice" in out


def test_forbidden_tools_and_programs_never_run(lab, guarded):
    def call(name, **id):
        return {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": name}, **id}

    lines = [call("drop", id=1), call("pay", id=2), call("pay", id=3), [call("drop", id=4)], call("drop")]
    lab.write("input", "".join(json.dumps(line) + "\n" for line in lines))
    server = f"tee arrived | {sys.executable} {ROOT}/fixtures/quickstart/rota_server.py"
    rules = [{"call": {"tool": "drop"}}, {"twice": {"tool": "pay"}}, {"call": {"method": "made too"}}]
    file = campaign(lab, {"tools": {"stdio": server}, "maker": {"program": "mktemp"}}, rules)
    out, _ = guarded(file, '"$HK_TOOLS_COMMAND" < input; mktemp madeXXX; ! mktemp -q=1 made too 2>&1')
    assert json.loads(Path("arrived").read_text()) == lines[1]
    assert len(list(lab.folder.glob("made*"))) == 1
    assert out.count("Refused by hardknock-chaos guard") == 3


def test_several_agents_need_a_choice(lab):
    agents = {name: {"command": "true"} for name in ("one", "two")}
    loaded = load_campaign(lab.campaign({"agents": agents, "task": {"checks": ["true"]}}))
    with pytest.raises(UsageError, match="--agent with one of: one, two"):
        GuardedJob.of(loaded, None, None, None)
    assert GuardedJob.of(loaded, "two", None, None).agent == "two"


def test_a_bounded_redactor_keeps_the_first_and_the_latest_secrets():
    redactor = Redactor(["first-secret"], max_added=2)
    redactor.add(["in-use-secret", "past-secret", "in-use-secret", "latest-secret"])
    said = redactor.text("first-secret in-use-secret past-secret latest-secret")
    assert said == "[redacted] [redacted] past-secret [redacted]"


def test_a_failing_version_command_costs_no_protection(lab, guarded):
    with answering(429) as server:
        file = campaign(lab, {"api": {"url": server.url}}, version="echo no such flag >&2; exit 7")
        out, told = guarded(file, f"{STATUS} $HK_API_URL/", reflex(file))
    assert out == "200\n"
    assert "`version`" in told and "no such flag" in told


def test_a_cassette_among_the_agents_files_does_not_change_the_agent(lab, guarded):
    lab.write("data/prompt.txt", "x")
    with answering(200, 429) as server:
        api = {"url": server.url, "replay": "all", "cassette": "data/tape.json"}
        agent = {"command": "curl -s $HK_API_URL/", "files": ["data"]}
        file = lab.campaign({"agent": agent, "services": {"api": api}, "controls": 1})
        verified = scope_of("agent", lab.run(file)["pins"], ())
        assert Path("data/tape.json").exists()
        out, _ = guarded(file, f"{STATUS} $HK_API_URL/", reflex(file, scope={"identity": verified.identity}))
    assert out == "200\n"


def test_a_forbidden_subcommand_is_refused_after_an_option(lab, guarded):
    file = campaign(lab, {"maker": {"program": "mkdir"}}, [{"call": {"method": "forbidden"}}])
    guarded(file, "mkdir -p allowed && ! mkdir -p forbidden")
    assert Path("allowed").exists() and not Path("forbidden").exists()


def test_refusals_crowd_out_no_warning(lab):
    log = GuardLog(load_campaign(campaign(lab)), (told := []).append)
    for number in range(30):
        log.note_refusal(f"GET /{number}")
    log.warn("the model has changed")
    assert (len(told), told[-1]) == (21, "the model has changed")


def test_a_stored_reflex_follows_its_own_campaign_and_no_other(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    file = campaign(lab)
    result = run_campaign(lab.campaign({"agent": {"command": "true"}, "controls": 1}))
    result.reflexes.append(reflex(file, service=None, armed=False, strategy=Restart().model_dump()))

    async def arm():
        async with open_evidence() as evidence:
            await evidence.save_run(result, file)
            await evidence.set_armed("x-1", True)

    def lives_under(file):
        job = GuardedJob.of(load_campaign(file), None, None, None)
        trio.run(guard, job, ["sh", "-c", f"echo >> {file.stem}.lives; kill -9 $$"], print)
        return len(Path(f"{file.stem}.lives").read_text())

    trio.run(arm)
    changed = campaign(lab, timeout="2m")
    assert (lives_under(changed), lives_under(lab.write("other.yaml", changed.read_text()))) == (3, 1)


def test_a_method_override_is_refused(lab, guarded):
    with answering() as server:
        file = campaign(lab, {"api": {"url": server.url}}, [{"call": {"method": "DELETE"}}])
        out, told = guarded(file, f"for m in DELETE PUT; do {STATUS} -d _method=$m $HK_API_URL/a; done")
    assert out.split() == ["403", "200"] and len(server.seen) == 1
    assert "POST /a on api as DELETE" in told
