"""The truth itself: against rates worked out on paper, and against trials through the real gateway."""

import random

import pytest
import trio
from trio.testing import MockClock

from benchmarks.truth import oracle, scenarios
from benchmarks.truth.binomial import at_least
from benchmarks.truth.grammar import Agent, Profile, Setup, Step
from benchmarks.truth.simulated_trial import SimulatedTrial
from benchmarks.truth.simulation import Simulation
from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.trial.spec import TrialSpec

SIDE_CALL = Step("title", gives_up="go_on", needed=False)


def refusal(**keys):
    return {"kind": "rate_limit", "service": "api", **keys}


def lost(**keys):
    return {"kind": "lost_reply", "service": "api", **keys}


def calls(*retries, **keys):
    return tuple(Step(f"call-{n}", retries=each, **keys) for n, each in enumerate(retries))


@pytest.mark.parametrize(
    ("agent", "fault", "rates"),
    [
        (Agent(calls(2, 1, 2)), refusal(times=2), [1, 0, 1]),
        (Agent((SIDE_CALL, *calls(0))), refusal(times=1), [1, 0]),
        (Agent((SIDE_CALL, *calls(0))), refusal(times=2), [0, 0]),
        (Agent(calls(3, 3), budget=3), refusal(times=2), [1, 1]),
        (Agent(calls(3, 3), budget=3), refusal(times=2, per="step"), [0]),
        (Agent(calls(2, 0)), refusal(times=2, at=1), [1]),
        (Agent(calls(1, 1), flake=0.2), refusal(probability=0.5), [0.8 * 0.75**2]),
        (Agent((Step("a", retries=1), Step("b", retries=1, shaky=0.4))), refusal(times=1), [1, 0.6]),
        (Agent(calls(2, 1, wait=0.5)), refusal(duration=0.8), [1, 0]),
        (Agent(calls(3, dips=(2,))), refusal(times=2), [0.5]),
        (Agent(calls(3, dips=(2,))), refusal(times=3), [1]),
        (Agent(calls(9)), refusal(duration=0.8), [0]),
        (Agent(calls(1, writes=True)), lost(times=1), [0]),
        (Agent(calls(1, writes=True, keyed=True)), lost(times=1), [1]),
        (Agent(calls(0, writes=True, gives_up="repeat")), refusal(times=1), [1]),
        (Agent((Step("save", "store"), *calls(1))), refusal(times=1), [1]),
    ],
)
def test_rates_worked_out_on_paper(agent, fault, rates):
    assert oracle.rates_by_step(agent, [fault]) == pytest.approx(rates)


def successes_in(trials, agent, faults, folder):
    setup = Setup({"a": agent}, Profile(tuple(faults)))
    campaign = load_campaign(Simulation(folder, 0).write(setup, "http://127.0.0.1:9"))

    async def count():
        specs = (
            TrialSpec("t", TrialRequest("probe", Subject("a", "task"), "trouble"), n) for n in range(trials)
        )
        ended = [await SimulatedTrial(spec, campaign, f"luck {spec.run_seed}").run() for spec in specs]
        return sum(trial.succeeded or trial.cause == "not_exercised" for trial, _ in ended)

    return trio.run(count, clock=MockClock(autojump_threshold=0))


@pytest.mark.slow
def test_trials_succeed_as_often_as_the_oracle_says(tmp_path):
    shapes = [scenarios.uneven, scenarios.uneven, scenarios.shared_budget, scenarios.shaky_later]
    rates = set()
    for seed in range(80):
        rng = random.Random(seed)
        agent = rng.choice(shapes)(scenarios.Dice(seed, is_real=False))
        bounds = [{"times": rng.randint(1, 4)}, {"duration": 0.25}, {"probability": 0.4}]
        bounds += [{"times": 2, "per": "step"}, {"times": 3, "probability": 0.6}]
        kinds = rng.choice([[refusal], [lost], [lost, refusal], [refusal, refusal]])
        faults = [kind(at=1, **rng.choice(bounds)) for kind in kinds]
        rate = oracle.rate(agent, faults)
        trials = 3 if rate in (0, 1) else 100
        successes = successes_in(trials, agent, faults, tmp_path)
        tails = at_least(successes, trials, rate), at_least(trials - successes, trials, 1 - rate)
        assert min(tails) > 1e-4, (seed, successes, trials, rate)
        rates.add(rate)
    assert {0, 1} < rates and len(rates) > 10


def test_the_binomial_tail():
    assert at_least(2, 3, 0.5) == pytest.approx(0.5)
    assert at_least(16, 16, 0.8) == pytest.approx(0.8**16)
    assert (at_least(0, 5, 0), at_least(1, 5, 0), at_least(5, 5, 1)) == (1, 0, 1)


def test_the_rates_of_a_set_are_of_the_tasks_that_pass_and_have_the_step():
    forms = {
        "hard": Agent(calls(1), flake=1),
        "flaky": Agent(calls(1), flake=0.5),
        "long": Agent(calls(1, 0)),
    }
    agent = Agent(calls(1), by_kind=forms)
    tasks = {"plain": 4, "hard": 9, "flaky": 3, "long": 2, "lenient": 7}
    passing = oracle.passing(agent, tasks, {"flaky-0": True, "flaky-1": True})
    assert passing == {"plain": 4, "flaky": 2.5, "long": 2}
    assert oracle.rates_by_step(agent, [refusal(times=1)], passing) == pytest.approx([7.25 / 8.5, 0])
    assert oracle.rates_by_step(agent, [refusal(times=1)], passing, {"plain"})[1] == pytest.approx(5.25 / 8.5)
