"""A failure that hangs the check at a later step gains no claim that a plain failure would not."""

import pytest

pytestmark = pytest.mark.slow

ASK = 'curl -sf "$HK_LLM_URL/models"'
TASK = {"checks": [{"run": "test ! -e hang || sleep 9", "timeout": "300ms"}], "degraded_after": "1m"}
SERVICES = {"llm": {"script": [{"say": "hi"}]}}


def test_no_scorecard_winner(lab):
    again = 'curl -sf "$HK_LLM_URL/models?again"'
    agents = {"hides": f"{ASK} || {ASK} || exit; {again} || touch hang", "plain": ASK}
    content = {
        "agents": {name: {"command": command} for name, command in agents.items()},
        "services": SERVICES,
        "task": TASK,
        "profiles": {"p": {"faults": [{"kind": "http_error", "times": 1}]}},
        "controls": 1,
        "repeats": 7,
    }
    [found] = [each for each in lab.run(content, exit_code=3)["differences"] if each["with_faults"]]
    assert (found["wins"], found["better"], found["weaker_later"]) == ([7, 0], None, "hides")


def test_no_supported_reflex(lab):
    """Its second call times out while the reflex backs off."""
    content = {
        "agent": {"command": f'{ASK} || exit; curl -sf -m 0.25 "$HK_LLM_URL/models?again" || touch hang'},
        "services": SERVICES,
        "task": TASK,
        "profiles": {"p": {"faults": [{"kind": "rate_limit", "times": 1, "retry_after": "1s"}]}},
        "confidence": 0.6,
        "verify_reflexes": True,
    }
    [reflex] = lab.run(content)["reflexes"]
    assert reflex["status"] == "undecided" and "could not be judged under p" in reflex["reason"]
