"""What the openai, anthropic, google-genai and boto3 packages make of faults in a model's reply."""

import json
import sys
from itertools import product
from pathlib import Path

import pytest

from tests.support import aws, probes

TEXT, HALF = "Un café, très chaud.", "Un café, t"
FIRST, LAST = {"text": "thé"}, {"text": "café crème"}
SCRIPT = [
    {"when": "^talk", "then": [{"say": TEXT}]},
    {"calls": [{"call": "write", "arguments": FIRST}, {"call": "write", "arguments": LAST}]},
]
ENV = {
    "OTEL_SDK_DISABLED": "true",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_REGION": "us-east-1",
    **aws.ISOLATED,
}
ENV |= {"AWS_ACCESS_KEY_ID": aws.KEY_ID, "AWS_SECRET_ACCESS_KEY": aws.SECRET}
FAULTS = {
    **{
        each: {"kind": "stop_early", "reason": each}
        for each in ("length", "refusal", "content_filter", "failed")
    },
    **{
        each: {"kind": "corrupt", "how": each} for each in ("duplicate_call", "bad_arguments", "unknown_tool")
    },
    "oversize": {"kind": "corrupt", "how": "oversize", "size": "70KB"},
    **{each: {"kind": "quirk", "how": each} for each in ("slice", "extra_events")},
}
ENDINGS = {
    "chat": ("length", "stop", "content_filter", "error"),
    "responses": ("max_output_tokens", "completed", "content_filter", "server_error"),
    "messages": ("max_tokens", "refusal", "refusal", "error"),
    "invoke": ("max_tokens", "refusal", "refusal", "error"),
    "gemini": ("MAX_TOKENS", "PROHIBITED_CONTENT", "SAFETY", "OTHER"),
    "converse": ("max_tokens", "guardrail_intervened", "content_filtered", "malformed_model_output"),
}


@pytest.mark.slow
def test_each_fault_has_the_providers_own_shape(lab):
    notes, services = lab.folder / "seen.json", ["plain", *FAULTS]
    agent = [sys.executable, str(Path(__file__).with_name("fault_agent.py")), str(notes), *services]
    campaign = {
        "agent": {"command": agent, "env": ENV, "timeout": "5m"},
        "services": {name: {"script": SCRIPT} for name in services},
        "task": {"prompt": "Go.", "checks": ["true"], "degraded_after": "10m"},
        "profiles": {"all": {"faults": [{**fault, "service": name} for name, fault in FAULTS.items()]}},
        "controls": 0,
        "repeats": 1,
    }
    [trial] = probes(lab.run(campaign, offline=True))
    assert notes.exists(), "\n".join(
        each["text"] for each in lab.history(trial["id"]) if each["type"] == "output"
    )
    seen = json.loads(notes.read_text())
    for api, mode in product(ENDINGS, ("whole", "streamed")):
        talk, call = (
            {name: seen[f"{name} {api} {mode} {ask}"] for name in services} for ask in ("talk", "call")
        )
        check_stops(api, mode, talk, call)
        check_calls(api, mode, talk, call)


def arguments(reply):
    return [each[2] for each in reply["calls"]]


def check_stops(api, mode, talk, call):
    for reason, ending in zip(FAULTS, ENDINGS[api], strict=False):
        in_a_call = "MALFORMED_FUNCTION_CALL" if ending == "OTHER" else ending
        assert (talk[reason]["ending"], call[reason]["ending"]) == (ending, in_a_call), (api, mode, reason)
        assert reason == "length" or not call[reason]["calls"], (api, mode, reason)
    assert talk["length"]["text"] == talk["content_filter"]["text"] == HALF, (api, mode)
    refusal = talk["refusal"]["refusal"] or talk["refusal"]["text"]
    assert refusal[:9] == ("I'm sorry" if api in ("chat", "responses", "converse") else ""), (api, mode)
    has_text = api in ("chat", "responses") or (api, mode) == ("converse", "streamed")
    cut = [] if api == "gemini" else ['{"text": "c' if has_text else {}]
    assert arguments(call["length"]) == [FIRST, *cut], (api, mode)


def check_calls(api, mode, talk, call):
    plain, where = call["plain"], (api, mode)
    assert (talk["plain"]["text"], arguments(plain)) == (TEXT, [FIRST, LAST]), where
    for harmless in ("slice", "extra_events"):
        assert (talk[harmless], call[harmless]) == (talk["plain"], plain), (*where, harmless)
    for how in ("duplicate_call", "bad_arguments", "unknown_tool"):
        assert (talk[how], call[how]["ending"]) == (talk["plain"], plain["ending"]), (*where, how)
    first, second, third = call["duplicate_call"]["calls"]
    assert (first, second[1:], third) == (plain["calls"][0], ["write", LAST], second), where
    assert second[0] not in (None, first[0]), where
    bad = '{"text": "c' if api in ("chat", "responses") else {"text": {"value": "café crème"}}
    assert arguments(call["bad_arguments"]) == [FIRST, bad], where
    assert [each[1:] for each in call["unknown_tool"]["calls"]] == [["write", FIRST], ["write_v2", LAST]], (
        where
    )
    said, _, added = talk["oversize"]["text"].partition("\n\n")
    assert (said, len(added.strip()), call["oversize"]["calls"]) == (TEXT, 70 * 1024, plain["calls"]), where
