"""Bugs from public reports that only an odd reply brings out. Each fails, with its cause named."""

import pytest

from benchmarks.truth.replies import try_replies
from hardknock_chaos.reports.wording.headlines import headline
from hardknock_chaos.results import Envelope
from tests.field.staging import run
from tests.support.lab import probes

CAUSES = {
    "length": ("cut off at the token limit", "false_success"),
    "duplicate_call": ("come twice with one id", "false_success"),
    "slice": ("sliced into small pieces", "false_success"),
    "oversize": ("replies with 132KB of added text", "gave_up"),
    "stderr_noise": ("writes 1MB to stderr", "hang"),
    "orphan": ("streams cut short", "gave_up"),
}


@pytest.mark.slow
def test_a_careless_agent_breaks_at_each_odd_reply_and_a_careful_one_holds(tmp_path):
    result, answers = try_replies(tmp_path)
    said = {(each.agent, each.profile): headline(each, "") for each in result.envelopes}
    assert all(each.is_whole for each in answers), said
    trials = {(each.agent, each.profile): each for each in result.trials}
    for name, (words, finding) in CAUSES.items():
        assert words in said["careless", name]
        assert finding in trials["careless", name].findings
    assert "must be a response to a preceeding message" in trials["careless", "orphan"].reason
    assert "split a character" in trials["careless", "slice"].reason
    assert "at its only model call answered with a tool call" in said["careful", "unknown_tool"]
    assert not any(each.findings for each in result.trials if each.agent == "careful" and not each.mutant)


def test_the_sentence_says_when_the_script_went_on_after_a_tool_failed(lab):
    tools = '"tools":[{"function":{"name":"pay"}}]'
    failed = (
        '{"role":"assistant","tool_calls":[{"id":"a"}]},{"role":"tool","tool_call_id":"a","content":"Error"}'
    )
    agent = f"""chat '{{{tools},"messages":[]}}' && chat '{{{tools},"messages":[{failed}]}}'"""
    service = {"protocol": "openai", "script": [{"call": "pay"}, {"say": "Paid."}]}
    result = run(lab, agent, {"kind": "latency", "delay": "1ms"}, service=service)
    [trial] = probes(result)
    assert "went on although the tool pay had failed" in trial["reason"]
    sentence = headline(Envelope.model_validate(result["envelopes"][0]), "")
    assert sentence.endswith("the scripted model went on after a tool failed, as a real one may not")


@pytest.mark.slow
def test_the_sentence_says_when_the_agent_never_asked_for_a_second_page(lab):
    page = """'{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a"},{"name":"b"}]}}'"""
    server = {"stdio": f"while read -r line; do echo {page}; done"}
    agent = 'serve "$HK_API_COMMAND"; rpc tools/list >&3; answer; rpc tools/call a >&3; answer'
    result = run(lab, agent, {"kind": "quirk", "how": "paged_list"}, service=server)
    sentence = headline(Envelope.model_validate(result["envelopes"][0]), "")
    assert sentence.startswith("holds")
    assert "never asked for a second page" in sentence
