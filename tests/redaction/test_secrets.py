import base64
import json
import random

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.processes.bounded import BoundedBytes
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.trial.environment.secrets import passed_secrets
from tests.dojo.repositories import contents, sh
from tests.support.servers import serving
from tests.trial.grading.parts import contest, controls, notes, patch_of, repository


def secret(name):
    return random.Random(name).randbytes(20).hex()


def leaks(text, *names):
    """The secrets of which it holds eight characters in a row."""
    return [name for name in names if any(secret(name)[at : at + 8] in text for at in range(33))]


def test_no_secret_reaches_the_evidence_the_reports_a_cassette_or_the_terminal(lab):
    names = ("PASSED", "IN_URL", "HOST_TOKEN", "header", "query", "literal")
    header, query, literal = map(secret, names[3:])
    command = f"""
        echo {header} {query} $PASSED $MY_KEY $HK_API_URL | tee file $PASSED /dev/stderr
        curl -sf "$HK_API_URL/$PASSED?key={query}" -H "Authorization: Bearer {header}" || exit 1
        printf %16360s%s '' $PASSED | sed "s/ \\{{40\\}}/$PASSED/g"
    """
    check = {"name": f"knows {secret('PASSED')}", "run": "printf %32748s ''; cat file; printf %70000s ''"}
    drift = {"kind": "drift", "service": "api", "run": f"echo {query}"}
    agent = {"command": command, "pass_env": ["PASSED"], "env": {"MY_KEY": literal}}
    agent["version"] = "echo $HOST_TOKEN"
    with serving(lambda request: (200, request.path + request.headers["authorization"])) as server:
        api = {"url": server.url + "/bot${IN_URL}", "replay": "all", "cassette": "tape.json"}
        keys = {"services": {"api": api}, "profiles": {"p": {"faults": [drift]}}, "repeats": 1}
        path = lab.campaign(contest({"a": agent}, {"checks": [check]}, **keys))
        done = lab.cli("run", path, "--json", env={name: secret(name) for name in names[:3]})
    assert done.returncode == 0, done.stderr
    path.unlink()
    [report] = lab.folder.rglob("result.json")
    result = json.loads(done.stdout)
    assert result == json.loads(report.read_text())
    report.unlink()
    del result["envelopes"]  # they quote the profile as the campaign file spells it
    texts = [json.dumps(result), done.stderr, *contents(lab.folder).values()]
    for trial in result["trials"]:
        stored = lab.stored(trial["id"])
        assert b"[redacted]" in stored.artifacts.stdout and b"+[redacted]" in stored.artifacts.patch
        texts += [repr(stored), stored.artifacts.history.to_jsonl()]
    assert "tape.json" in contents(lab.folder)
    assert [line[:300] for line in "\n".join(texts).splitlines() if leaks(line, *names)] == []


def test_the_patch_of_an_agent_that_wrote_secrets_still_applies(lab, monkeypatch):
    monkeypatch.setenv("KEY", secret("key"))
    repo = repository(lab, {"text": "a\nb\n"})
    large = random.Random(0).randbytes(5000) + b"\0"
    for name in ("grown", "harmless"):
        (repo / name).write_bytes(large)
    command = """echo "k=$KEY" >> text; printf '\\0%s' $KEY > new; printf '%107s%s' '' $KEY >> grown
        printf x >> harmless; printf '\\0' > small"""
    trial = controls(lab.run(contest({"a": {"command": command, "pass_env": ["KEY"]}}, workspace="repo")))[
        "a"
    ]
    sh(repo, "git apply", stdin=patch_of(lab, trial))
    found = contents(repo)
    assert (found["text"], found["small"], found["harmless"][-1]) == ("a\nb\nk=[redacted]\n", "\0", "x")
    assert "new" not in found and (repo / "grown").read_bytes() == large
    assert "lacks new" in notes(lab, trial) and "lacks grown" in notes(lab, trial)


def test_what_a_failing_service_said_is_redacted(lab, monkeypatch):
    monkeypatch.setenv("KEY", secret("key"))
    start = "printf 'oh%1002s%s%2000s%s%1000s.' '' $KEY '' $KEY ''; exit 1"
    services = {"api": {"start": start, "pass_env": ["KEY"]}}
    result = lab.run(contest({"a": "true"}, services=services), exit_code=4)
    assert result["trials"][0]["reason"].count("[redacted]") == 2
    assert leaks(json.dumps(result), "key") == []


def test_a_secret_is_gone_wherever_the_output_is_cut():
    redactor = Redactor([secret("key")])
    for limit in range(2, 80):
        output = BoundedBytes(limit)
        output.add(secret("key").encode() * 2)
        assert leaks(redactor.data(output.value()).decode(), "key") == []


@pytest.mark.parametrize("before", ["", "u:", "user:me:", "abc:"])
def test_a_secret_inside_base64_is_found(before):
    encoded = base64.b64encode(f"{before}{secret('key')}\n".encode())
    assert len(Redactor([secret("key")]).data(encoded)) < 32


def test_a_candidates_key_and_a_name_without_an_underscore_are_secrets(lab, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "the-databases-password")
    monkeypatch.setenv("MONKEY", "only-an-animal")
    candidates = {"other-key": {"env": {"MY_API_KEY": "the-candidates-key"}}}
    campaign = load_campaign(lab.campaign({"agent": {"command": "true"}, "candidates": candidates}))
    secrets = set(passed_secrets(campaign))
    assert {"the-databases-password", "the-candidates-key"} <= secrets
    assert "only-an-animal" not in secrets
