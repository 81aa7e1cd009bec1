import json
from dataclasses import replace
from itertools import product
from math import prod

import click
import pytest

from benchmarks.truth import power
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.cli.baseline import command
from hardknock_chaos.errors import UsageError
from hardknock_chaos.reports.wording.sensitivity import could_have_missed, forecast_lines
from hardknock_chaos.results.gate import Baseline, Condition, Gate, GateSizes, Screened
from hardknock_chaos.studies.regression.confirmation import Confirmation
from hardknock_chaos.studies.regression.forecast import Forecast, Pace, require_time_and_money
from hardknock_chaos.studies.regression.sensitivity import Night
from hardknock_chaos.studies.regression.sizing import design_for
from hardknock_chaos.studies.workflows.gate import gate_for
from tests.studies.regression.parts import campaign

RECORD = ("baseline", "campaign.yaml", "--file", "b.json")
HALF = design_for(0.5, 0.8, 50, 30)


def condition(successes=30, trials=30, **fields):
    return Condition(**{"agent": "agent", "task": "task"} | fields, successes=successes, trials=trials)


@pytest.mark.parametrize("is_rate", [False, True])
def test_the_calculated_chance_is_that_of_the_test_on_every_run_of_results(is_rate):
    test = Confirmation(30, 30, 1, GateSizes(confirmation=9, passes_to_clear=2), is_rate=is_rate)
    caught = trials = 0
    for results in product([True, False], repeat=9):
        chance = prod(0.4 if each else 0.6 for each in results)
        end = next(count for count in range(10) if test.finding(results[:count]))
        caught += chance * (test.finding(results[:end]) == "regressed")
        trials += chance * end
    assert 0.1 < caught < 0.99 and test.prospects(0.4) == pytest.approx((caught, trials))


@pytest.mark.parametrize(("share", "target"), [(0.05, 0.8), (0.3, 0.5), (0.5, 0.8), (0.65, 0.8), (0.8, 0.95)])
def test_any_condition_that_holds_is_sized_to_the_promise(share, target):
    design = design_for(share, target, 50, 30)
    first, most = design.looks[0], design.looks[-1]
    for counts in ((first, first), (round(target * most + 0.5), most)):
        own = condition(*counts, sizes=design.sizes)
        assert Night([own] * 50).chances(own).least >= 0.9
    assert design.sizes.looks == len(design.looks)


def test_a_flakier_condition_needs_more_trials():
    assert HALF.is_enough(30, 30) and not HALF.is_enough(26, 30) and HALF.is_enough(98, 115)


def test_trials_is_the_least_that_a_condition_gets():
    assert design_for(0.5, 0.8, 50, 500).looks == (500,)
    assert design_for(0.5, 0.8, 50, 5).looks[0] > 5


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, "catches a scenario that always fails. It misses a fall to 50% success in one scenario 32% of"),
        ({"successes": 5, "trials": 5}, "in one scenario 98% of the time"),
        ({"sizes": HALF.sizes}, "in one scenario 5% of the time"),
        ({"sizes": design_for(0.3, 0.8, 1, 30).sizes}, "a fall to 30% success"),
        ({"later": (5, 5), "later_steps": 20}, "only one later step falls that far, it misses that 100%"),
        ({"task": "*"}, "over all the tasks that the baseline saw pass"),
    ],
)
def test_a_green_night_says_what_its_own_sizes_miss(fields, said):
    own = condition(**fields)
    counts = {"screen_failures": 0, "successes": 2, "trials": 2, "later_steps": own.later_steps}
    text = could_have_missed(
        Gate(conditions=[Screened(condition=own, outcome="steady", **counts)], changed_pins=[])
    )
    assert said in text and ("always fails" in text) == (not own.later_steps)


def test_the_forecast_has_time_and_money_where_they_are_known():
    known, unknown = (
        " ".join(forecast_lines(Forecast(30, 30, Night([condition()]), pace)))
        for pace in (Pace(2, 0.1), Pace())
    )
    assert "The baseline takes 30 trials (at least 1m00s, about $3.00)." in known
    assert "The baseline takes 30 trials. " in unknown and "68% of the time" in unknown


@pytest.mark.parametrize(
    ("share", "said"),
    [
        ("80%", "not under the campaign's target"),
        ("0.5", "limits.trials is 100"),
    ],
)
def test_what_cannot_work_is_refused_before_any_trial(lab, share, said):
    lab.campaign(campaign(limits={"trials": 100}) | {"agent": {"command": f"touch {lab.folder}/ran"}})
    done = lab.cli(*RECORD, "--detect", share)
    assert done.returncode == 2 and said in " ".join(done.stderr.split())
    assert not (lab.folder / "ran").exists()


@pytest.mark.parametrize("share", ["50", "half", "0", "nan", "-5%", "100%", "%", ""])
def test_a_share_that_is_no_success_rate_is_refused(share):
    with pytest.raises(click.BadParameter, match=r"as 0\.5 or 50%"):
        command.make_context("baseline", [*RECORD[1:], "--detect", share])


@pytest.mark.parametrize(("pace", "limit"), [(Pace(seconds=4), "duration"), (Pace(cost=0.02), "cost")])
def test_a_baseline_that_time_or_money_would_stop_is_refused(lab, pace, limit):
    loaded = load_campaign(
        lab.campaign(campaign(limits={"cost": 10}, prices={"m": {"input": 1, "output": 1}}))
    )
    require_time_and_money(loaded, 400, pace)
    with pytest.raises(UsageError, match=f"limits.{limit}"):
        require_time_and_money(loaded, 1000, pace)


def test_a_night_without_room_to_keep_the_promise_is_refused(lab):
    loaded = load_campaign(lab.campaign(campaign(limits={"trials": 100})))
    own = condition(sizes=HALF.sizes, basis="scripted")
    with pytest.raises(UsageError, match=r"a night on .* limits.trials is 100"):
        gate_for(Baseline(baseline="night", target=0.8, pins={}, conditions=[own]), lab.folder, loaded, ())


@pytest.mark.slow
def test_a_baseline_says_where_it_cannot_keep_its_promise(tmp_path):
    agents = {"sound": power.Agent(()), "near": power.Agent((), flake=0.16)}
    simulation = power.Nights(tmp_path, 1)
    result = simulation.record(power.Setup(agents, keys={"limits": {"trials": 5000}, "controls": 0}), 0.79)
    (caveat,) = (each for each in result.caveats if each.code == "weak_baseline")
    assert "in 1 scenario" in caveat.text and "near" in caveat.text
    sound, near = result.recorded.held
    assert sound.trials < near.trials


@pytest.mark.slow
@pytest.mark.parametrize("fall", power.FALLS[3:5], ids=lambda each: each.name)
def test_a_fall_at_one_step_is_caught_and_the_benchmark_can_fail(fall):
    seen = power.seen(replace(fall, nights=8), 0)
    assert sum(seen.caught) >= 6 and not power.problems(fall, [seen])
    blind = replace(seen, caught=[False] * 8, false_alarms=[True] * 8)
    assert len(power.problems(fall, [blind])) == 3


@pytest.mark.slow
def test_the_file_sizes_the_gate_and_the_next_baseline(lab):
    profiles = {"throttled": {"faults": [{"kind": "rate_limit", "times": 1}]}}
    lab.campaign(campaign(profiles=profiles))
    said = lab.cli(*RECORD, "--detect", "30%", "--trials", 2).stderr
    assert "The baseline takes" in said and "catches a fall to 30% success" in said
    quiet = lab.json("run", "campaign.yaml", "--baseline", "b.json")
    assert [each["trials"] for each in quiet["gate"]["conditions"]] == [3, 3]
    lab.campaign(campaign(attempts=1, profiles=profiles))
    lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=1)
    assert "Keeping the --detect 0.3" in lab.cli(*RECORD, "--trials", 2).stderr
    assert json.loads((lab.folder / "b.json").read_text())["conditions"][0]["sizes"]["detect"] == 0.3
