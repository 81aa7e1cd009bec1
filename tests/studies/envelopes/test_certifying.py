"""Searches, requirements and combinations, with a function in place of the agent."""

import random
from collections import Counter

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.errors import HardknockError
from hardknock_chaos.faults import registry
from hardknock_chaos.faults.rate_limit import RateLimit
from hardknock_chaos.history import History
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.wording.headlines import headline
from hardknock_chaos.reports.wording.requirements import requirement_text
from hardknock_chaos.results import Axis, RunResult, Treatment, Trial
from hardknock_chaos.scheduler.ending import exit_code_of
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.profile import ProfileStudy
from hardknock_chaos.studies.envelopes.requirements import RequirementStudy
from hardknock_chaos.studies.fixes.remeasure import Remeasurement
from hardknock_chaos.studies.planning.plan import plan_campaign
from hardknock_chaos.studies.preflight.controls import ControlStudy
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from tests.studies.envelopes.simulated_combine import simulate as hunt
from tests.verdicts.histories import attempt, history

LEVELS = [1, 2, 3, 4, 6, 8]


def ladder(mode, levels=LEVELS, key="times", **keys):
    return {"faults": [{"kind": "rate_limit", key: {mode: levels}}], **keys}


def up_to(most):
    return lambda request: max(request.levels.values(), default=0) <= most


@pytest.fixture
def load(lab):
    def load(profiles, limit=500, settings=(), **task):
        content = {"agent": {"command": "true"}, "services": {"api": {"stdio": "cat"}}, "controls": 1}
        content |= {"task": {"checks": ["true"], **task}, "profiles": profiles, "limits": {"trials": limit}}
        return load_campaign(lab.campaign(content | dict(settings)))

    return load


@pytest.fixture
def simulate(load):
    def simulate(passes, profiles, limit=500, fires=1, **task):
        trials = []
        workflow = CampaignWorkflow(
            WorkflowContext(load(profiles, limit, **task), "r", 0, lambda: limit - len(trials))
        )

        def step(study):
            if len(trials) == limit or not (request := study.ask()):
                return False
            fields = {name: getattr(request, name) for name in ("purpose", "profile", "levels", "repeat")}
            verdict = {True: "pass", False: "fail", None: "inconclusive"}[passes(request)]
            fields |= {"verdict": verdict, "steps": {"api": 1}}
            fields |= {"faults_fired": fires, "fired": [9 * fires]}
            trials.append(Trial(id=f"t-{len(trials)}", agent="agent", task="task", **fields))
            workflow.observe(trials[-1], History())
            study.tell(request, trials[-1])
            return True

        for stage in workflow.stages():
            while sum(map(step, stage)):
                pass
        fields = {"run": "r", "campaign": "c", "seed": 0, "status": "complete", "started_at": ""}
        fields |= {"target": 0.8, "confidence": 0.95, "trials": trials, "caveats": workflow.caveats()}
        result = RunResult(exit_code=None, **fields, **workflow.findings())
        return result.model_copy(update={"exit_code": exit_code_of(result, None, [])})

    return simulate


def spent(result):
    return Counter(trial.profile for trial in result.trials)


def test_searches_share_a_short_budget_equally(simulate):
    counts = spent(simulate(up_to(2), dict.fromkeys("abc", ladder("search")), limit=64))
    shares = [counts[name] for name in "abc"]
    assert min(shares) >= 18 and max(shares) - min(shares) <= 1


def test_what_one_search_and_the_reserve_leave_goes_to_the_other(simulate):
    profiles = {"quick": ladder("search", require=1), "slow": ladder("search")}
    result = simulate(lambda request: request.profile != "quick" and up_to(3)(request), profiles, limit=40)
    assert spent(result)["slow"] > 20
    assert [(each.certified, each.holds_up_to) for each in result.envelopes] == [(True, None), (True, 3)]


@pytest.mark.parametrize(
    "profile",
    [
        ladder("search", require=3),
        ladder("search", require="all"),
        ladder("sweep", require=3),
        ladder("sweep", require="all"),
        {"faults": [{"kind": "rate_limit"}], "require": "all"},
        None,
    ],
)
@pytest.mark.parametrize(
    ("holds", "limit", "outcome", "code"),
    [(True, 99, "met", 0), (False, 99, "missed", 1), (True, 12, "undecided", 3)],
)
def test_every_kind_of_require(simulate, profile, holds, limit, outcome, code):
    def passes(request):
        return holds or bool(profile and not request.profile)

    result = simulate(passes, {"p": profile} if profile else {}, limit, require=not profile)
    [found] = result.requirements
    assert (found.outcome, result.exit_code) == (outcome, code)
    assert (found.successes >= 14) == (outcome == "met")
    assert bool(found.failures) == bool(found.example) == (outcome == "missed")
    assert summarise(result).statements("requirements")[0].outcome == outcome


@pytest.mark.parametrize("mode", ["search", "sweep"])
def test_a_dip_under_the_required_level_misses(simulate, mode):
    result = simulate(lambda request: request.levels.get("0.times") != 2, {"p": ladder(mode, require="all")})
    [envelope], [found] = result.envelopes, result.requirements
    assert (envelope.holds_up_to, envelope.dips) == (1, [2])
    assert (found.outcome, found.decided_at) == ("missed", 2)


@pytest.mark.parametrize(("failing", "holds_up_to"), [((), 8), ((0,), 8), ((0, *range(5, 99)), 1)])
def test_a_failure_at_a_milder_level_blocks_the_claim_until_a_dip_is_ruled_out(
    simulate, failing, holds_up_to
):
    def passes(request):
        return request.levels.get("0.times") != 2 or request.repeat not in failing

    [envelope] = simulate(passes, {"p": ladder("search")}).envelopes
    assert envelope.holds_up_to == holds_up_to
    assert envelope.points[1].judged >= (10 if failing else 1)


def test_passes_above_a_dip_certify_no_level_below_it(simulate):
    def passes(request):
        level = request.levels.get("0.times")
        return level != 4 and (level != 3 or request.repeat == 0)

    result = simulate(passes, {"p": ladder("search", require=3)})
    [envelope] = result.envelopes
    assert (envelope.certified, envelope.holds_up_to, result.requirements[0].outcome) == (True, 2, "missed")
    assert envelope.points[1].passed >= 16


def test_a_certificate_says_that_milder_levels_were_only_spot_checked(simulate):
    result = simulate(up_to(4), {"p": ladder("search", require=4)})
    assert [each.milder.levels for each in (*result.envelopes, *result.requirements)] == [3, 3]
    [envelope], [required] = result.envelopes, result.requirements
    for said in (headline(envelope, "S"), requirement_text(required, envelope)):
        assert "milder levels were only spot-checked" in said
    result = simulate(up_to(4), {"p": ladder("search", require=1)})
    assert "the required level was only spot-checked" in requirement_text(*result.requirements, envelope)
    [envelope] = simulate(up_to(99), {"p": ladder("search", list(range(1, 65)))}).envelopes
    assert f"only spot-checked, and {envelope.milder.untried} not tried" in headline(envelope, "S")


def test_every_step_needs_its_own_certificate(simulate):
    def passes(request):
        return request.levels.get("0.at") != 1 or request.repeat < 3

    result = simulate(passes, {"p": ladder("sweep", [1, 2, 3], "at", require="all")})
    assert [(each.outcome, each.decided_at) for each in result.requirements] == [("missed", 1)]


def test_passes_under_a_fault_that_never_fired_certify_nothing(simulate):
    result = simulate(up_to(9), {"p": ladder("search", require="all")}, fires=0)
    summary = summarise(result)
    assert (result.exit_code, summary.statements("requirements")[0].outcome) == (3, "undecided")
    assert summary.statements("envelopes")[0].text == "not certified: a fault never fired"


def test_combine_finds_the_exact_pair():
    assert sum(hunt(seed, 0.9, 0.02)[0] for seed in range(300)) >= 0.97 * 300


@pytest.mark.parametrize(
    ("limit", "said"), [(500, "a sharp boundary"), (18, "only one bound"), (10, "cannot certify")]
)
def test_plan_says_what_a_search_can_certify(load, simulate, limit, said):
    plan = plan_campaign(load({"p": ladder("search")}, limit))
    assert said in " ".join([*plan.can_certify, *(each.text for each in plan.caveats)])
    [envelope] = simulate(up_to(3), {"p": ladder("search")}, limit).envelopes
    assert ((envelope.certified, envelope.holds_up_to, envelope.breaks_at) == (True, 3, 4)) == (limit == 500)


@pytest.mark.parametrize(
    "profile", [ladder("sweep", require=2), ladder("sweep", [1, 2], "at", require="all")]
)
def test_plan_counts_what_requirements_take(load, simulate, profile):
    needed = plan_campaign(load({"p": profile}, require=True)).trials
    assert needed == len(simulate(up_to(9), {"p": profile}, require=True).trials)
    assert (
        "Not every `require`" in plan_campaign(load({"p": profile}, needed - 1, require=True)).caveats[0].text
    )


def test_plan_scales_the_time_and_cost_of_an_earlier_run(load, simulate):
    result = simulate(up_to(9), {"p": ladder("sweep", [1, 2], repeats=1)})
    used = {"duration_ms": 1000, "models": {"m": ["m"]}, "input_tokens": 1, "cost": 0.5}
    earlier = result.model_copy(update={"trials": [each.model_copy(update=used) for each in result.trials]})
    estimate = plan_campaign(load({"p": ladder("sweep")}), earlier).estimate
    assert (estimate.trials, estimate.cost, estimate.duration_ms) == (19, 9.5, 5000)


def test_plan_gives_no_estimate_from_a_run_of_another_agent(load, simulate):
    profiles = {"p": ladder("sweep")}
    result = simulate(up_to(3), profiles)
    timed = [each.model_copy(update={"duration_ms": 1000}) for each in result.trials]
    earlier = result.model_copy(update={"trials": timed, "pins": {"agents": {"a": {"files": "old"}}}})
    assert plan_campaign(load(profiles), earlier, earlier.pins).estimate
    plan = plan_campaign(load(profiles), earlier, {"agents": {"a": {"files": "new"}}})
    assert (plan.estimate, [each.code for each in plan.caveats]) == (None, ["no_estimate"])
    assert "today's version of the agent 'a'" in plan.caveats[0].text


def notes(result):
    return " ".join(each.text for each in result.caveats)


@pytest.mark.parametrize(
    ("profile", "said"),
    [
        ({"faults": [{"kind": "http_error", "status": {"search": [500, 503]}}]}, "cannot be searched"),
        (ladder("search", [3, 2, 1]), "a search needs the mildest first"),
        (ladder("sweep", [0.5, 0.1], "probability", require=0.5), "`require` needs the mildest first"),
        (
            {"faults": [{"kind": "latency", "delay": "1s", "jitter": {"search": ["1m", "1s"]}}]},
            "a search needs the mildest first",
        ),
        (ladder("sweep", "each", "at", require=3), "`each` takes only"),
    ],
)
def test_ladders_that_cannot_bear_a_claim_are_refused(load, profile, said):
    with pytest.raises(HardknockError, match=said):
        load({"p": profile})


def test_each_level_of_a_falling_sweep_is_certified_if_all_are_required(simulate):
    def passes(request):
        return request.levels.get("0.jitter") != 2000 or request.repeat < 3

    fault = {"kind": "latency", "delay": "2s", "jitter": {"sweep": ["2s", "1s"]}}
    result = simulate(passes, {"p": {"faults": [fault], "require": "all"}})
    assert [(each.outcome, each.decided_at) for each in result.requirements] == [("missed", 2000)]


def test_a_falling_sweep_does_not_start_at_its_mildest(simulate):
    broken, held = (
        summarise(simulate(up_to(most), {"p": ladder("sweep", [3, 1])})).statements("envelopes")[0].text
        for most in (1, 3)
    )
    assert "mildest" not in broken and "3 requests" in held


def test_a_search_over_steps_vouches_for_no_other_step(simulate):
    profiles = {"p": ladder("search", [1, 2, 3], "at", require="all")}

    def passes(request):
        return request.levels.get("0.at") != 1 or request.repeat < 3

    result = simulate(passes, profiles)
    [envelope], [found] = result.envelopes, result.requirements
    assert (found.outcome, envelope.certified, envelope.holds_up_to, envelope.dips) == (
        "missed",
        False,
        None,
        [1],
    )
    assert (
        "if a later step is never easier"
        in summarise(simulate(up_to(9), profiles)).statements("envelopes")[0].text
    )


def test_a_level_that_is_failing_but_undecided_suspends_the_claim(simulate):
    def passes(request):
        return request.levels.get("0.at") != 1 or (request.repeat % 4 != 3 and request.repeat != 4)

    result = simulate(passes, {"p": ladder("search", [1, 2], "at", require="all")}, limit=50)
    assert (result.requirements[0].outcome, result.envelopes[0].certified) == ("undecided", False)
    assert any(each.unsound and "undecided" in each.text for each in result.caveats)


@pytest.mark.parametrize("limit", [36, 50, 56])
def test_a_search_spends_the_trials_of_its_own_require(load, simulate, limit):
    profiles = dict.fromkeys("ab", ladder("search", [1, 2, 3, 4], require=2))
    is_promised = any("require" in each for each in plan_campaign(load(profiles, limit)).can_certify)
    is_met = all(each.outcome == "met" for each in simulate(up_to(2), profiles, limit).requirements)
    assert is_met == (limit > 36) and is_met >= is_promised >= (limit == 56)


def test_no_passes_are_asked_for_under_a_fault_that_never_fired(simulate):
    result = simulate(up_to(9), {"p": ladder("sweep", [1], require="all")}, fires=0)
    assert summarise(result).statements("envelopes")[0].text == "unknown: a fault never fired"
    short = simulate(up_to(9), {"p": ladder("sweep", [1], require="all")}, limit=9, fires=0)
    assert short.requirements[0].passes_needed is None


def test_a_search_names_the_limit_that_stopped_it(load, simulate):
    profiles = {"p": ladder("search", [0, 3, 4])}
    assert "limits.trials" in notes(simulate(up_to(2), profiles, limit=10))
    assert not notes(simulate(up_to(2), profiles)).count("limits.trials")
    assert "repeats" not in plan_campaign(load(profiles, 10)).caveats[-1].fix


def test_shares_that_are_too_small_are_pooled():
    budget = SharedBudget(18, "abc")
    assert (budget.left_for("a"), budget.left_for("a", least=15)) == (6, 18)
    budget.spend("a", least=15)
    assert (budget.left_for("a", least=15), budget.left_for("b", least=15)) == (17, 0)
    budget.release("a")
    assert budget.left_for("b", least=15) == 17


@pytest.mark.parametrize(("limit", "said"), [(5, "is unfinished: it tried 1 fault"), (99, "found no set")])
def test_combine_says_when_it_has_no_answer(simulate, limit, said):
    profile = {"combine": True, "faults": [{"kind": "rate_limit"}] * 2}
    assert said in notes(simulate(up_to(9), {"p": profile}, limit))


@pytest.mark.parametrize(("levels", "limit", "dip"), [(8, 30, 1), (8, 48, 3), (16, 44, 3), (16, 54, 8)])
def test_a_dip_that_a_starved_search_left_untried_misses(simulate, levels, limit, dip):
    profiles = {"p": ladder("search", list(range(1, levels + 1)), require="all")}
    result = simulate(
        lambda request: request.levels.get("0.times") != dip,
        profiles,
        limit,
        settings={"verify_reflexes": True},
    )
    assert [(each.outcome, each.decided_at) for each in result.requirements] == [("missed", dip)]


def test_a_failure_that_comes_late_reopens_a_require_that_was_met(load):
    campaign, subject = load({"p": ladder("sweep", [1, 2], require="all")}), Subject("agent", "task")
    [line] = ProfileStudy(WorkflowContext(campaign, "r", 0, int), subject, "p", campaign.profiles["p"]).lines
    study = RequirementStudy(campaign, ControlStudy(subject, 0, second_chance=False), "p")

    def ended(request, verdict):
        where = {
            "purpose": "probe",
            "agent": "a",
            "task": "t",
            "levels": request.levels,
            "repeat": request.repeat,
        }
        return Trial(id="t", verdict=verdict, faults_fired=1, **where)

    def run(studies, verdict):
        for each in studies:
            for request in iter(each.ask, None):
                each.tell(request, ended(request, verdict))
        return study.requirement(exercised=True).outcome

    run([line], "pass")
    study.start_on_lines([line], "all")
    assert run(study.required_levels, "pass") == "met"
    late = (cell := line.steps.cell(1)).launch()
    cell.tell(late, ended(late, "fail"))
    assert run([], None) == "undecided"
    assert run(study.follow_up(), "fail") == "missed"


def test_fixes_take_no_trials_from_a_search_that_decides_a_require(simulate):
    profiles = {"p": ladder("search", list(range(1, 9)), require="all")}
    result = simulate(up_to(9), profiles, 40, settings={"verify_reflexes": True})
    assert result.requirements[0].outcome == "met"
    assert all(point.successes for point in result.envelopes[0].points)


def test_a_required_level_that_could_never_be_judged_is_not_vouched_for(simulate):
    def passes(request):
        return None if request.levels.get("0.times") == 1 else True

    result = simulate(passes, {"p": ladder("sweep", [1, 2], require="all")})
    assert (result.requirements[0].outcome, result.exit_code) == ("undecided", 3)
    assert "could not be judged" in notes(result)


@pytest.mark.parametrize("key", ["after", "retry_after"])
def test_a_later_or_longer_level_vouches_for_no_other(simulate, key):
    def passes(request):
        return request.levels.get(f"0.{key}") != 1000 or request.repeat < 3

    result = simulate(passes, {"p": ladder("sweep", ["1s", "2s"], key, require="all")})
    assert [(each.outcome, each.decided_at) for each in result.requirements] == [("missed", 1000)]
    assert "may not be so" in notes(simulate(up_to(9000), {"p": ladder("search", ["1s", "2s"], key)}))


@pytest.mark.parametrize(
    ("key", "levels", "is_ordered"),
    [
        ("rate", [9, 1], True),
        ("rate", [1, 9], False),
        ("latency", [1, 9], True),
        ("after_events", [1, 9], False),
    ],
)
def test_only_ladders_that_are_known_to_get_harder_are_ordered(key, levels, is_ordered):
    assert registry.is_ordered(Axis(kind="network", key=key), levels) == is_ordered


@pytest.mark.parametrize("limit", [160, 110])
def test_a_noisy_search_leaves_a_require_the_trials_that_plan_promised(load, simulate, limit):
    profiles = {"noisy": ladder("search"), "steps": ladder("sweep", [1, 2, 3, 4, 5], "at", require="all")}
    assert any("every `require`" in each for each in plan_campaign(load(profiles, limit)).can_certify)
    for chance in map(random.Random, range(3)):
        result = simulate(
            lambda request, draw=chance.random: request.profile != "noisy" or draw() < 0.8, profiles, limit
        )
        assert result.requirements[0].outcome == "met"


def test_plan_gives_a_search_the_share_that_the_run_does(load):
    def says(**settings):
        return plan_campaign(load({"p": ladder("search")}, 101, settings)).can_certify[0]

    assert "100 trials" in says() and "60 trials" in says(verify_reflexes=True)


def test_plan_counts_a_candidate_with_no_fault_too(load):
    settings = {"candidates": {"c": {"env": {"A": "1"}}}}
    row = plan_campaign(load({"p": ladder("sweep")}, settings=settings)).rows[-1]
    assert (row.what, row.conditions, row.up_to) == ("candidates", 2, 240)


def test_a_run_announces_the_trials_that_it_is_sure_of_and_the_most(load):
    def announced(profile, **settings):
        workflow = CampaignWorkflow(
            WorkflowContext(load({"p": profile}, 99, settings, noop_passes=True), "r", 0, int)
        )
        return workflow.planned, workflow.most_trials

    endless = ladder("sweep", [f"{level}s" for level in LEVELS], "retry_after")
    assert (announced(endless), announced(endless, verify_reflexes=True)) == ((19, 19), (19, 99))
    assert announced(ladder("sweep")) == (19, 99)  # later steps may take more


def test_steps_that_make_too_many_conditions_skip_their_profile(load):
    sweep = {"sweep": {"from": 1, "to": 400, "levels": 400}}
    fault = {"kind": "rate_limit", "times": sweep, "at": {"sweep": "each"}}
    with pytest.raises(HardknockError, match="100,000 combinations"):
        load({"p": {"faults": [fault, fault]}})

    workflow = CampaignWorkflow(
        WorkflowContext(load({"p": {"faults": [fault]}}, noop_passes=True), "r", 0, lambda: 500)
    )
    steps = history(*(attempt(step=step) for step in range(1, 301)))
    control = Trial(id="t", purpose="control", agent="agent", task="task", verdict="pass", steps={"api": 300})
    for study in (study for stage in workflow.stages() for study in stage):
        for request in iter(study.ask, None):
            assert request.purpose == "control"
            workflow.observe(control, steps)
            study.tell(request, control)
    assert "100,000 combinations" in workflow.caveats()[0].text and workflow.caveats()[0].unsound


def test_an_envelope_is_measured_again_though_a_trial_was_lost(load):
    campaign = load({"p": ladder("sweep", [0, 1], repeats=1)})
    [line] = ProfileStudy(
        WorkflowContext(campaign, "r", 0, int), Subject("agent", "task"), "p", campaign.profiles["p"]
    ).lines
    again = Remeasurement(line, Treatment(id="x"), "live", None)
    for end in ({"verdict": "pass", "fired": [0]}, {"verdict": "inconclusive", "cancelled": True}):
        request = again.ask()
        again.tell(request, Trial(id="t", purpose="pair", agent="a", task="t", levels=request.levels, **end))
    assert [point.outcome for point in again.envelope().points] == ["held", "unknown"]


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"purpose": "control"}, "control"),
        ({"purpose": "gate"}, "no fault"),
        ({"purpose": "pair", "comparison": "c"}, "no fault, without the fix"),
        ({"purpose": "pair", "faults": (RateLimit(kind="rate_limit", permanent=True),)}, "rate_limit"),
        (
            {"purpose": "pair", "profile": "p", "levels": {"0.times": 2}, "comparison": "c"}
            | {"treatment": Treatment(id="x-1", strategy={"algorithm": "a"})},
            "p times=2, with reflex x-1",
        ),
    ],
)
def test_labels(load, fields, label):
    workflow = CampaignWorkflow(WorkflowContext(load({"p": ladder("sweep")}), "r", 0, int))
    assert workflow.label(TrialRequest(subject=Subject("agent", "task"), **fields)) == label


def test_any_number_of_trials_is_planned_or_refused(load):
    profiles = {"p": ladder("sweep", require="all")}
    plan = plan_campaign(load(profiles, 10**400, {"repeats": 10**12}))
    assert (plan.trials, plan.longest_ms) == (6 * 10**12 + 1, 3_600_000)
    for key in ("repeats", "controls"):
        with pytest.raises(HardknockError, match=key):
            load(profiles, settings={key: 10**400})
