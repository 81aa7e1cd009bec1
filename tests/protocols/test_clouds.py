"""Azure, Vertex and Claude on Bedrock: their variables, and their real SDKs with only loopback to reach."""

import json
import sys
from pathlib import Path

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.trial.agent.clouds import cloud_variables

SETTINGS = {
    "OPENAI_API_VERSION": "2024-10-21",
    "CLAUDE_CODE_USE_FOUNDRY": "1",
    "CLOUD_ML_REGION": "global",
    "ANTHROPIC_VERTEX_PROJECT_ID": "p",
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "GOOGLE_CLOUD_PROJECT": "p",
    "GOOGLE_CLOUD_LOCATION": "us-central1",
}
REFUSED = {
    "azure": ("RateLimitError", "retry after 9 seconds"),
    "foundry": ("RateLimitError", "rate_limit_error"),
    "claude_on_vertex": ("RateLimitError", "google.rpc.QuotaFailure"),
    "claude_on_bedrock": ("RateLimitError", "Too many requests"),
    "gemini_on_vertex": ("ClientError", "RESOURCE_EXHAUSTED"),
}


@pytest.mark.slow
def test_the_sdks_find_the_scripted_model_and_raise_their_own_errors(lab):
    notes, protocols = lab.folder / "seen.jsonl", ("openai", "anthropic", "gemini", "bedrock")
    command = [sys.executable, str(Path(__file__).with_name("cloud_agent.py")), str(notes)]
    limit = {"kind": "rate_limit", "retry_after": "9s"}
    campaign = {
        "agent": {"command": command, "env": SETTINGS},
        "services": {name: {"protocol": name, "script": [{"say": "It is two."}]} for name in protocols},
        "task": {"checks": ["true"]},
        "profiles": {
            "p": {"faults": [{**limit, "service": name, "at": 1, "times": 9} for name in protocols]}
        },
        "controls": 1,
        "repeats": 1,
    }
    result = lab.run(campaign, offline=True)
    control, probe = (lab.history(trial["id"]) for trial in result["trials"])
    good, bad = map(json.loads, notes.read_text().splitlines())
    for name, (error, words) in REFUSED.items():
        assert good[name] == ["It is two."] * 2
        assert all(each.startswith(error) and words in each for each in bad[name]), bad[name]
    assert min(good["counts"]) > 0
    assert [each["asked"] for each in control if each["type"] == "usage"] == ["m"] * 2 * len(REFUSED)
    assert {each["retry_after_ms"] for each in probe if each.get("status") == 429} == {9000}
    paths = [each["path"] for each in control if each["type"] == "request"]
    assert "/v1beta1/projects/p/locations/us-central1/publishers/google/models/m:generateContent" in paths


GATEWAY = "http://127.0.0.1:9"
AZURE, VERTEX = "https://r.openai.azure.com", "https://us-central1-aiplatform.googleapis.com"
AS_IF_GOOGLE = f"{GATEWAY}/via.googleapis.com"
SCRIPT = {"script": [{"say": "Hi"}]}


@pytest.mark.parametrize(
    ("service", "own", "is_guarded", "variable", "value"),
    [
        ({"url": f"{AZURE}/openai/v1"}, {}, False, "AZURE_OPENAI_ENDPOINT", GATEWAY),
        (
            {"url": AZURE},
            {"AZURE_OPENAI_ENDPOINT": f"{AZURE}/"},
            True,
            "AZURE_OPENAI_ENDPOINT",
            f"{GATEWAY}/",
        ),
        ({"url": AZURE}, {"AZURE_OPENAI_ENDPOINT": "https://other"}, True, "AZURE_OPENAI_ENDPOINT", None),
        (SCRIPT, {"AZURE_OPENAI_ENDPOINT": AZURE}, False, "AZURE_OPENAI_ENDPOINT", GATEWAY),
        (SCRIPT, {}, False, "AZURE_OPENAI_ENDPOINT", None),  # openai.chat would refuse to choose
        (
            {"url": "https://api.openai.com"},
            {"AZURE_OPENAI_API_KEY": ""},
            False,
            "AZURE_OPENAI_ENDPOINT",
            None,
        ),
        ({"url": VERTEX, "protocol": "anthropic"}, {}, True, "ANTHROPIC_VERTEX_BASE_URL", f"{GATEWAY}/v1"),
        ({"url": VERTEX}, {"GOOGLE_VERTEX_BASE_URL": VERTEX}, True, "GOOGLE_VERTEX_BASE_URL", AS_IF_GOOGLE),
        (
            {"url": "https://api.anthropic.com", "protocol": "anthropic"},
            {},
            False,
            "ANTHROPIC_VERTEX_BASE_URL",
            None,
        ),
    ],
)
def test_a_clouds_variable_is_set_only_where_it_sends_nothing_astray(
    lab, service, own, is_guarded, variable, value
):
    services = {"llm": {"protocol": "openai", **service}}
    campaign = load_campaign(lab.campaign({"agent": {"command": "true"}, "services": services}))
    addresses = {"HK_LLM_URL": GATEWAY + campaign.services["llm"].base_path()}
    assert cloud_variables(campaign, own, addresses, is_guarded=is_guarded).get(variable) == value
