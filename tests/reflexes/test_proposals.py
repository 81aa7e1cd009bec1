import random

import pytest

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.model.tasks import Task
from hardknock_chaos.reflexes.advice import Advice
from hardknock_chaos.reflexes.backoff import Backoff
from hardknock_chaos.reflexes.base import ReflexResources
from hardknock_chaos.reflexes.fallback import Fallback
from hardknock_chaos.reflexes.registry import strategy_of
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.fixes.identity import identified, scope_of
from hardknock_chaos.studies.fixes.proposals import Proposals
from tests.verdicts.histories import attempt, exited, history


def campaign_with(api):
    service = Service(**{"url": "http://127.0.0.1:1"} | api)
    return Campaign.model_construct(name="nightly", services={"api": service}, tasks={"t": Task()})


def propose(*histories, run="r", api=None, **differences):
    proposals = Proposals(run, campaign_with(api or {}))
    for number, parts in enumerate(histories):
        fields = {"purpose": "probe", "agent": "a", "task": "t", "profile": "p", "verdict": "fail"}
        proposals.consider(Trial(id=f"t{number}", **fields | differences), history(*parts))
    return proposals.reflexes()


def held(delay_ms, took):
    return attempt(0, None, hit={"delay_ms": delay_ms}, took=took)


@pytest.mark.parametrize(
    ("parts", "trigger", "strategy"),
    [
        ([attempt(0, 429)], "HTTP_STATUS_429_TOO_MANY_REQUESTS", {"max_retries": 6}),
        ([attempt(0, 503, safe_to_repeat=True)], "HTTP_STATUS_503_SERVICE_UNAVAILABLE", {"max_retries": 6}),
        ([attempt(0, 401)], "HTTP_STATUS_401_UNAUTHORIZED", {"algorithm": "refresh_credential_and_resend"}),
        ([held(3000, took=500), exited(1)], "REQUEST_TIMEOUT", {"timeout_ms": 5000}),
        ([attempt(hit={"tools": ["search"]}, protocol="mcp")], "TOOL_UNAVAILABLE", {"tools": ["search"]}),
    ],
)
def test_a_proposal_comes_from_the_history(parts, trigger, strategy):
    [reflex] = propose(parts)
    assert (reflex.trigger_condition, reflex.status, reflex.service) == (trigger, "candidate", "api")
    assert strategy.items() <= reflex.strategy.items()
    assert (reflex.needs is None) == ("max_retries" in strategy)


@pytest.mark.parametrize(
    "parts",
    [
        [attempt(0, 429), attempt(9)],
        [attempt(0, 401), attempt(9)],
        [attempt(0, 403)],
        [attempt(0, 503, hit=False)],
        [attempt(hit={"delay_ms": 3000})],
        [held(3000, took=1000), exited(None, 1000)],
    ],
    ids=["recovered", "refreshed", "forbidden", "no-fault", "waited", "killed-while-waiting"],
)
def test_nothing_is_proposed_that_could_not_have_helped(parts):
    assert propose(parts) == []


@pytest.mark.parametrize(
    ("part", "api", "needs"),
    [
        (attempt(0, 401), {}, "services.api.auth.refresh"),
        (attempt(0, 401), {"auth": {"refresh": "true"}}, None),
        (attempt(0, 503), {}, "POST /pay listed in `services.api.safe_to_repeat`"),
        (attempt(0, 503, idempotency_key=1), {}, None),
        (attempt(0, None, hit={}, reply={"ending": "lost"}), {}, "Idempotency-Key"),
        (attempt(0, 429, reply={"permanent": True}), {}, "more quota"),
        (attempt(0, 429, reply={"permanent": True}), {"fallback": "spare"}, "more quota"),
        (attempt(hit={"tools": ["search"]}, protocol="mcp"), {}, "services.api.fallback"),
        (attempt(hit={"tools": ["search"]}, protocol="mcp"), {"fallback": "spare"}, None),
    ],
)
def test_needs_says_what_the_campaign_lacks(part, api, needs):
    reflex = propose([part], api=api)[0]
    assert reflex.needs is None if needs is None else needs in reflex.needs
    assert strategy_of(reflex.strategy).summary() == reflex.summary


def test_a_spent_quota_gets_no_back_off():
    proposed = propose([attempt(0, 429, reply={"permanent": True})], api={"fallback": "spare"})
    assert [each.strategy["algorithm"] for each in proposed] == ["change_the_agent", "fallback"]


@pytest.mark.parametrize("differences", [{"verdict": "pass"}, {"verdict": "error"}, {"purpose": "control"}])
def test_only_failing_probes_count(differences):
    assert propose([attempt(0, 429)], **differences) == []


def test_trials_with_one_trigger_share_a_proposal():
    histories = [attempt(0, 429)], [attempt(0, 429), attempt(99, 429)]
    [reflex] = propose(*histories)
    assert reflex.provenance == {"run": "r", "trials": ["t0", "t1"], "most_attempts": 2, "longest_ms": 100}


def test_the_id_of_a_reflex_outlives_its_run():
    def id_of(run, status):
        [proposal] = propose([attempt(0, status, safe_to_repeat=True)], run=run)
        probe = Trial(id="t0", purpose="probe", agent="a", task="t", verdict="fail")
        scope, profile = scope_of("a", {}, [probe], "api"), Profile.model_construct(ladders={})
        return identified(proposal, scope, profile, [probe], campaign_with({}), {}).reflex_id

    assert id_of("r", 429) == id_of("later", 429) != id_of("r", 503)


@pytest.mark.parametrize(
    ("attempts", "gap_ms", "told_ms"), [(3, 500, 0), (5, 20_000, 0), (1, 0, 60_000), (90, 50, 0)]
)
def test_back_off_outlasts_what_was_seen(attempts, gap_ms, told_ms):
    [reflex] = propose([attempt(n * gap_ms, 429, reply={"retry_after_ms": told_ms}) for n in range(attempts)])
    backoff, draws = Backoff(**reflex.strategy), random.Random(1)
    bounds = [backoff.bound_ms(retry) for retry in range(backoff.max_retries)]
    if backoff.max_retries < attempts:  # The waits at each of the agent's attempts add up.
        bounds *= attempts
    waits = [sum(draws.uniform(0, bound) for bound in bounds) for _ in range(300)]
    assert sum(wait > (attempts - 1) * gap_ms + told_ms for wait in waits) >= 0.95 * len(waits)
    assert 2 * attempts <= attempts * (1 + backoff.max_retries) <= max(64, 2 * attempts)


@pytest.mark.parametrize("declared", [False, True])
def test_advice_asks_for_a_fallback_only_when_there_is_none(declared):
    needs = Advice(trouble="QUOTA_SPENT").needs(ReflexResources("llm", has_fallback=declared), [])
    assert ("`fallback`" in needs) != declared


def test_a_fallback_for_no_tool_in_particular_asks_for_another_service():
    assert (
        Fallback().needs(ReflexResources("llm", "url"), [])
        == "another service, named in `services.llm.fallback`"
    )


@pytest.mark.parametrize(("source", "deadline_ms"), [("service", 1000), ("recording", 50_000)])
def test_a_deadline_is_not_fitted_to_the_speed_of_a_recording(source, deadline_ms):
    silence = attempt(10, None, hit={"code": "silence"}, took=600_000, step=2, safe_to_repeat=True)
    [reflex] = propose([attempt(reply={"source": source}), silence, exited(1, 600_020)])
    assert reflex.strategy["deadline_ms"] == deadline_ms


@pytest.mark.parametrize(
    ("expect", "keys", "count"), [("stop", {}, 0), ("stop", {"times": 9}, 1), ("recover", {}, 1)]
)
def test_no_retry_is_proposed_where_the_agent_was_to_stop_for_good(expect, keys, count):
    campaign = campaign_with({}).model_copy(
        update={"profiles": {"p": Profile.model_construct(expect=expect)}}
    )
    proposals, faults = Proposals("r", campaign), [{"kind": "rate_limit", "service": "api", **keys}]
    trial = Trial(id="t", purpose="probe", agent="a", task="t", profile="p", verdict="fail", faults=faults)
    proposals.consider(trial, history(attempt(0, 429), exited(0)))
    assert len(proposals.reflexes()) == count
