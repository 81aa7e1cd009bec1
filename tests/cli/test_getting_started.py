"""init, doctor and schema."""

import sys

import jsonschema
import pytest
import yaml

from hardknock_chaos.campaign.docgen.json_schema import campaign_schema
from tests.support import ROOT
from tests.support.servers import serving


def problems(diagnosis):
    return " ".join(f"{each['text']} {each['fix']}" for each in diagnosis["problems"])


def test_the_starter_passes_the_doctor_and_is_never_overwritten(lab):
    assert lab.json("init") == {"files": ["campaign.yaml"]}
    done = lab.cli("doctor", "campaign.yaml")
    assert done.returncode == 0, done.stdout
    assert "1 step: POST /v1/chat/completions" in done.stdout
    assert "Ready to run" in done.stdout

    lab.campaign("mine")
    assert "already exists" in lab.json("init", exit_code=2)["error"]["cause"]
    assert (lab.folder / "campaign.yaml").read_text() == "mine"


@pytest.mark.slow
def test_a_known_agents_starter_stands_alone(lab):
    assert "Did you mean 'openai'" in lab.json("init", "--agent", "opnai", exit_code=2)["error"]["fix"]
    lab.json("init", "chaos/c.yaml", "--agent", "openai")
    path = {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}
    diagnosis = lab.json("doctor", "chaos/c.yaml", offline=True, env=path)
    assert diagnosis["services"][0]["reached"]


def test_the_doctor_explains_a_bypass_and_a_hang(lab):
    with serving(lambda request: (200, "hello")) as api:
        port = api.url.rpartition(":")[2]
        hold = f"import socket, time; s = socket.create_connection(('127.0.0.1', {port})); time.sleep(99)"
        lab.campaign(
            {
                "agent": {"command": [sys.executable, "-Sc", hold], "timeout": "3s"},
                "services": {"api": {"url": api.url}},
                "profiles": {"p": {"faults": [{"kind": "rate_limit"}]}},
            }
        )
        said = problems(lab.json("doctor", "campaign.yaml", exit_code=3))
    assert "having sent no request. Still running: python" in said
    assert "never reached api" in said
    assert "intercept: true" in said
    assert f"connected to 127.0.0.1:{port} directly" in said


def test_the_doctor_sees_a_fault_that_would_never_fire(lab):
    lab.campaign(
        {
            "agent": {"command": 'curl -s "$HK_LLM_URL/models"'},
            "services": {"llm": {"script": [{"say": "hi"}]}},
            "profiles": {"late": {"faults": [{"kind": "rate_limit", "at": 4}]}},
        }
    )
    said = problems(lab.json("doctor", "campaign.yaml", exit_code=3))
    assert "starts at step 4, and the agent took 1 matching step" in said


def test_the_schema_accepts_every_example(lab):
    validator = jsonschema.Draft7Validator(schema := lab.json("schema"))
    validator.check_schema(schema)
    for path in (ROOT / "campaigns").rglob("*.yaml"):
        assert [error.message for error in validator.iter_errors(yaml.safe_load(path.read_text()))] == [], (
            path
        )


@pytest.mark.parametrize(
    "text",
    [
        "name: no-agent",
        "agent: {comand: x}",
        "agent: {command: x, timeout: 30}",
        "{agent: {command: x}, profiles: {p: {faults: [{kind: latncy}]}}}",
        "{agent: {command: x}, profiles: {p: {faults: [{kind: latency, delay: 1s, status: 500}]}}}",
    ],
)
def test_the_schema_rejects_mistakes(text):
    assert not jsonschema.Draft7Validator(campaign_schema()).is_valid(yaml.safe_load(text))
