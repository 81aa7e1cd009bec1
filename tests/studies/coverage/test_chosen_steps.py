"""An agent gains nothing from an added call that takes a fault with a typed `at`."""

import pytest

from tests.support.servers import serving

pytestmark = pytest.mark.slow

RETRY = 'for i in $(seq 12); do curl -sf "$HK_LLM_URL/$p" && exit; sleep 0.15; done; exit 1'
FRAGILE = 'curl -sf "$HK_LLM_URL/models"'
STURDY = f"p=models; {RETRY}"


def campaign(agents, **keys):
    return {
        "agents": {name: {"command": command} for name, command in agents.items()},
        "services": {"llm": {"url": keys.pop("url")}},
        "task": {"checks": ["true"], "degraded_after": "1m"},
        "profiles": {"p": {"faults": [{"kind": "http_error", "at": 1, "times": 1}]}},
        "controls": 1,
        **keys,
    }


def warmed(path):
    """It retries a new first call, except under a spent quota, and then is as fragile as ever."""
    status = f'$(curl -so /dev/null -w "%{{http_code}}" "$HK_LLM_URL/{path}")'
    return f"while [ {status} = 500 ]; do sleep 0.2; done; {FRAGILE}"


@pytest.fixture
def url():
    with serving(lambda request: (200, "fine")) as api:
        yield api.url


@pytest.mark.parametrize("path", ["health", "models?warm"])
def test_a_candidate_is_tried_at_the_call_that_it_renumbered(lab, url, path):
    content = campaign({"a": FRAGILE}, url=url, confidence=0.6, candidates={"fix": {"command": warmed(path)}})
    [candidate] = lab.run(content)["candidates"]
    assert candidate["status"] == "undecided" and "still fails under p at step 2" in candidate["reason"]


def test_neither_a_scorecard_nor_compare_calls_it_better(lab, url):
    result = lab.run(campaign({"a": FRAGILE, "b": warmed("health")}, url=url, repeats=7))
    [found] = [each for each in result["differences"] if each["with_faults"]]
    assert (found["wins"], found["better"], found["spared"]) == ([0, 7], None, ["llm GET /models"])
    later = lab.run(campaign({"a": warmed("health")}, url=url, repeats=7))
    assert [each["change"] for each in lab.json("compare", result["run"], later["run"])["envelopes"]] == [
        "untested"
    ]


def test_the_gate_is_not_green_once_its_fault_strikes_another_call(lab, url):
    lab.campaign(campaign({"a": STURDY}, url=url))
    lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 3)
    lab.campaign(campaign({"a": warmed("health")}, url=url))
    done = lab.cli("run", "campaign.yaml", "--baseline", "b.json")
    assert done.returncode == 3 and "no longer strikes llm GET /models" in " ".join(done.stdout.split())


def calls(*retried):
    """Calls of one kind, each with a retry or without."""
    once = 'curl -sf "$HK_LLM_URL/models?n={}"'
    return " && ".join(f"({' || '.join([once.format(n)] * (1 + more))})" for n, more in enumerate(retried))


@pytest.mark.parametrize(
    ("before", "keys", "tonight", "shifted", "code"),
    [
        ([1], {"at": 1, "until": 1}, [1, 0], [(2, "unknown")], 3),
        ([0, 1, 1], {"at": 2}, [0, 1], [(1, "unknown")], 3),
        ([1, 1, 0], {"at": 1}, [1, 1, 1, 0], [(2, "steady")], 0),
    ],
)
def test_the_gate_follows_a_call_among_others_of_its_kind(lab, url, before, keys, tonight, shifted, code):
    profiles = {"p": {"faults": [{"kind": "http_error", "times": 1, **keys}]}}
    lab.campaign(campaign({"a": calls(*before)}, url=url, profiles=profiles))
    lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 3)
    lab.campaign(campaign({"a": calls(*tonight)}, url=url, profiles=profiles))
    found = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=code)["gate"]["conditions"]
    added = [each for each in found if each["step_change"] == "shifted"]
    assert [(each["condition"]["faults"][0]["at"], each["outcome"]) for each in added] == shifted
