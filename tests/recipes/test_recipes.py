"""Recognising a client, fitting a recipe's numbers, and what the reports say of it."""

import io
import subprocess

import pytest

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recipes.catalogue import BackOff, known_clients
from hardknock_chaos.recipes.choice import with_recipes
from hardknock_chaos.recipes.fitting import NOTHING, Demand, filled, retries_to_outlast
from hardknock_chaos.recipes.recognition import recognise
from hardknock_chaos.reports.markdown import to_markdown
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.summary import summary_blocks
from hardknock_chaos.results import Client, Contract, RecipeCheck, Reflex
from tests.recipes import manual
from tests.reports.scans import profile, scan

OPENAI = Client(name="openai", version=known_clients()["openai"].tested_with)
VERIFY = "hardknock-chaos run campaign.yaml --against HEAD"


def sent_by(client, trials):
    structs = (each.struck.model_copy(update={"client": client}) for each in trials)
    return [each.model_copy(update={"struck": call}) for each, call in zip(trials, structs, strict=True)]


def throttled(times=3, client=OPENAI):
    return sent_by(client, profile("llm", "rate_limit", "times", {times: "fail"}))


def scanned(*profiles, commit_first=False, **fields):
    return with_recipes(scan(*profiles, recipe_check=RecipeCheck.of("campaign.yaml", commit_first), **fields))


def screen(result):
    return render(summary_blocks(summarise(result), brief=True), io.StringIO())


def said(result):
    return " ".join(screen(result).split())


def back_off(trial, **changes):
    strategy = {"base_ms": 100, "max_ms": 3000, "max_retries": 9}
    about = {
        "agent": "naive",
        "task": "task",
        "profile": trial.profile,
        "service": "llm",
        "basis": "replayed",
    }
    return Reflex(
        reflex_id="x-1",
        trigger_condition="",
        summary="9 retries",
        strategy={"algorithm": "exponential_backoff_with_full_jitter", **strategy},
        provenance={"trials": [trial.id]},
        **about | {"status": "supported"} | changes,
    )


@pytest.mark.parametrize(
    ("user_agent", "client"),
    [
        ("OpenAI/Python 2.1.0", ("openai", "2.1.0")),
        ("AsyncOpenAI/Python 2.1.0rc1", ("openai-async", "2.1.0rc1")),
        ("OpenAI/JS 6.1.0-sk-secret", ("openai-node", "6.1.0")),
        ("OpenAI/JS sk-secret", ("openai-node", None)),
        ("node", ("fetch", None)),
        ("node-fetch/1.0", (None, None)),
    ],
)
def test_only_the_name_and_version_of_a_known_client_are_kept(user_agent, client):
    assert recognise(Request("GET", "/", [("User-Agent", user_agent)], b"")) == client


@pytest.mark.parametrize(("seconds", "retries"), [(0.3, 1), (5, 4), (50, 12), (300, 54)])
def test_retries_outlast_an_outage_with_the_shortest_waits_under_the_cap(seconds, retries):
    assert retries_to_outlast(seconds, BackOff(first=0.5, cap=8, least=0.75)) == retries


def test_every_placeholder_of_every_recipe_is_filled():
    templates = [each for own in known_clients().values() for each in own.recipes]
    changes = [filled(each, Demand(4, 3, 60, 30), NOTHING, {}) for each in templates]
    assert changes and not [each for each in changes if "{{" in each]


def test_retries_fit_the_worst_of_the_profiles_and_a_supported_reflex():
    outage = sent_by(OPENAI, profile("llm", "http_error", "at", {1: "fail"}, status=503, duration="40s"))
    assert "max_retries=10," in scanned(throttled(8)).findings[0].recipe.change
    assert "max_retries=12," in scanned(throttled(8), outage).findings[0].recipe.change

    trials = throttled()
    result = scanned(trials, reflexes=[back_off(trials[0])])
    assert "max_retries=9," in result.reflexes[0].recipe.change
    assert result.findings[0].recipe == result.reflexes[0].recipe
    assert "Verified As a reflex," in said(result)
    refuted = scanned(trials, reflexes=[back_off(trials[0], status="contradicted")])
    assert "max_retries=4," in refuted.findings[0].recipe.change


def test_no_recipe_adds_retries_to_an_agent_whose_loops_are_stacked():
    stacked = [each.model_copy(update={"retry_rounds": 4}) for each in throttled(12)]
    reset = sent_by(OPENAI, profile("llm", "unreachable", "at", {1: "fail"}, times=1))
    result = scanned(stacked, reset)

    assert {each.remedy: each.recipe for each in result.findings} == {"keep_one_loop": None, "retry": None}
    assert "One retry loop runs inside another" in said(result)


@pytest.mark.parametrize(
    ("budget", "retries"),
    [({"attempts": 4}, 3), ({"attempts": 3}, None), ({"duration": 5}, 3), ({"duration": 3}, None)],
)
def test_retries_stay_within_the_budget_or_there_is_no_recipe(budget, retries):
    trials = throttled(3)
    contract = Contract(task=trials[0].task, hash="", prompt="", budget=budget)
    recipe = scanned(trials, contracts=[contract]).findings[0].recipe

    assert f"max_retries={retries}," in recipe.change if retries else recipe is None


def test_a_timeout_does_not_cut_off_a_reply_that_the_agent_now_survives():
    hung = sent_by(OPENAI, profile("llm", "stall", "at", {1: "hang"}, times=1))
    (slow,) = profile("llm", "latency", "at", {1: "pass"}, delay="4m")
    slow = slow.model_copy(update={"slowest_reply_ms": {"llm": 240_010}})

    assert "timeout=120)" in scanned(hung).findings[0].recipe.change
    assert "timeout=300)" in scanned(hung, [slow]).findings[0].recipe.change


def test_a_recipe_replaces_the_advice_and_is_followed_once_by_its_check(monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    early = sent_by(OPENAI, profile("llm", "stop_early", "at", {1: "silent"}, times=1))
    result = scanned(throttled(), early)

    for text in (screen(result), to_markdown(summarise(result))):
        assert all(f"\n{each.recipe.change}\n" in text for each in result.findings)
        assert text.count(VERIFY) == 1
    assert said(result).count("not yet verified on your agent") == 2
    assert not [each for each in ("Retry with back-off", "Commit", "tested with") if each in said(result)]


def test_it_says_when_to_commit_and_when_the_version_differs():
    text = said(scanned(throttled(client=Client(name="openai", version="1.2.3")), commit_first=True))
    assert f"tested with {OPENAI.version}, and your agent has 1.2.3" in text
    assert "Commit your agent as it is." in text


def test_an_unknown_client_keeps_the_advice_and_is_told_to_arm_the_reflex():
    trials = throttled(client=None)
    result = scanned(trials, reflexes=[back_off(trials[0])])

    assert [each.recipe for each in (*result.findings, *result.reflexes)] == [None, None]
    assert "Retry with back-off" in said(result) and "reflex arm x-1" in said(result)
    assert VERIFY not in said(result)


def test_a_problem_in_the_calls_of_two_clients_has_a_finding_for_each():
    shop = sent_by(Client(name="fetch"), profile("shop", "rate_limit", "times", {1: "fail"}))
    assert [each.recipe.client for each in scanned(throttled(), shop).findings] == ["openai", "fetch"]


def test_the_manual_lists_every_recipe():
    page = manual.PAGE.read_text()
    assert "| `openai` |" in page
    assert manual.updated(page) == page, "Run `python -m tests.recipes.manual`."


@pytest.mark.slow
def test_a_run_gives_the_recipe_in_every_output_and_knows_what_is_committed(lab):
    ask = "curl -sf -A 'OpenAI/Python 1.2.3' $OPENAI_BASE_URL/chat/completions -d '{\"model\": \"m\"}'"
    campaign = {
        "agent": {"command": ask},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Hello"}]}},
        "task": {"prompt": "Ask.", "checks": [{"name": "any", "run": "true"}]},
        "profiles": {"throttled": {"faults": [{"kind": "rate_limit", "times": 1, "at": 1}]}},
        "controls": 0,
        "repeats": 1,
    }
    result = lab.run(campaign, "--out", "out")
    (finding,), (reflex,) = result["findings"], result["reflexes"]

    assert result["trials"][0]["clients"] == {"llm": {"name": "openai", "version": "1.2.3"}}
    assert result["recipe_check"] == {"command": VERIFY, "commit_first": True}
    shown = (lab.cli("show", id).stdout for id in ("last", finding["trials"][0], reflex["reflex_id"]))
    files = ((lab.folder / "out" / name).read_text() for name in ("summary.md", "report.html"))
    for text in (*shown, *files):
        assert "client.with_options(max_retries=4, http_client=http)" in text
        assert VERIFY in text

    lab.write(".gitignore", "*\n!campaign.yaml\n")
    git = "git init && git -c user.name=a -c user.email=a@example.invalid commit --allow-empty -m Start"
    subprocess.run(git, shell=True, cwd=lab.folder, check=True, capture_output=True)
    assert lab.run(campaign)["recipe_check"]["commit_first"] is False
