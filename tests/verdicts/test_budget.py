import pytest

from hardknock_chaos.campaign.model.prices import Price
from hardknock_chaos.campaign.model.tasks import Budget
from hardknock_chaos.history import Billed, Exited, Forwarded, History, Reacted, Replied, Requested
from hardknock_chaos.verdicts.budget import BudgetRules
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge


def asked(number=1, step=1):
    keys = {"service": "llm", "method": "POST", "path": "/chat", "model": "m", "tools_offered": []}
    return Requested(at_ms=number, request=number, step=step, attempt=number, **keys)


def replied(number=1, ok=True, source="service", **usage):
    return Replied(at_ms=number, request=number, source=source, ending="whole", ok=ok, **usage)


def call(**bill):
    return [asked(), Forwarded(request=1), Billed(service="llm", request=1, asked="m", **bill), replied()]


def judged(events, budget, *, after=(), exit_code=0, **rules):
    history = History([*events, Exited(at_ms=1500, exit_code=exit_code), *after])
    return judge(Case(history, budget=BudgetRules(Budget(**budget), **rules)))


@pytest.mark.parametrize(
    ("bill", "verdict", "cause", "words"),
    [
        ({"cost": 0.1}, "pass", None, ""),
        ({"cost": 0.10001}, "fail", "over_budget", "it cost $0.10001, and the budget is $0.10."),
        ({"cost": 2, "unseen": "tools ran"}, "fail", "over_budget", "at least $2.00"),
        ({}, "inconclusive", "cost_unknown", "m has no price"),
        ({"cost": 0.01, "unseen": "tools ran"}, "inconclusive", "cost_unknown", "tools ran"),
        ({"cost": 0.01, "estimated": True}, "inconclusive", "cost_unknown", "without saying what it used"),
        ({"cost": 5, "estimated": True}, "inconclusive", "cost_unknown", "without saying what it used"),
    ],
)
def test_only_a_cost_that_is_known_passes_or_fails(bill, verdict, cause, words):
    found = judged(call(**bill), {"cost": 0.1})
    assert (found.verdict, found.cause) == (verdict, cause)
    assert words in found.reason


def test_an_agent_that_goes_round_the_gateway_does_not_pass_for_free():
    assert judged([], {"cost": 1}).cause == "cost_unknown"


def test_what_a_check_spends_is_not_the_agents():
    check = Billed(at_ms=2000, service="llm", cost=9)
    assert judged(call(cost=0.1), {"cost": 1}, after=[check]).verdict == "pass"


@pytest.mark.parametrize(("tokens", "cause"), [(100, None), (101, "over_budget"), (None, "cost_unknown")])
def test_a_replayed_reply_costs_what_it_would_have(tokens, cause):
    events = [asked(), Forwarded(request=1), replied(source="recording", input_tokens=tokens)]
    prices = {"m": Price(input=10_000, output=0)}
    assert judged(events, {"cost": 1}, prices=prices, replayed=["llm"]).cause == cause


def test_the_reason_gives_each_overrun_and_any_other_failure():
    resend = Reacted(reflex="x", action="resend", request=1, attempt=1)
    events = [asked(), resend, replied(ok=False), asked(2), replied(2)]
    assert judged(events, {"attempts": 3, "duration": "1.5s"}).verdict == "pass"
    assert judged(events, {"attempts": 2, "duration": "1s"}, exit_code=1) == (
        "fail",
        "Over budget: it took 1.5s, and the budget is 1s; it made 3 attempts (1 by a reflex) at "
        "POST /chat on llm, and the budget is 2. The agent exited with 1.",
        "over_budget",
    )
