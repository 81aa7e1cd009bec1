"""The dispatcher and its limits, with made-up studies and trials on a virtual clock."""

from dataclasses import replace

import pytest
import trio
from trio.testing import MockClock

from hardknock_chaos.campaign.model.campaign import Limits
from hardknock_chaos.results import Trial
from hardknock_chaos.scheduler.budget import RunBudget
from hardknock_chaos.scheduler.dispatch import Dispatcher, TrialErrors
from hardknock_chaos.studies.stored_trials import StoredTrials
from hardknock_chaos.studies.study import Subject, TrialRequest


def record(request, **fields):
    own = {name: getattr(request, name) for name in ("purpose", "repeat", "mutant", "series", "retry_of")}
    return Trial(agent=request.subject.agent, task="task", **{"id": "t", "verdict": "pass", **own, **fields})


class Batch:
    """A study that wants a fixed number of trials. With `one_by_one`, it waits for each result."""

    def __init__(self, name, size, *, one_by_one=False, purpose="probe", **fields):
        subject = Subject(name, "task")
        self.requests = [TrialRequest(purpose, subject, repeat=n, **fields) for n in range(size)]
        self.told = []
        self._asked = 0
        self._one_by_one = one_by_one

    def ask(self):
        if self._asked == len(self.requests) or (self._one_by_one and self._asked > len(self.told)):
            return None
        self._asked += 1
        return self.requests[self._asked - 1]

    def tell(self, request, trial):
        self.told.append((request, trial))

    @property
    def verdicts(self):
        return [trial.verdict for _, trial in self.told]


class Rig:
    """A dispatcher whose trials take a second each. `endings` are the fields of the first trials launched."""

    def __init__(self, concurrency=1, endings=(), stored=(), spent=0.0, cost=None, **limits):
        self.launched, self.recalled = [], []
        self.most_at_once = self._running = 0
        self._endings = list(endings)
        self._cost = cost
        limits = Limits().model_copy(update={"trials": 100, "cost": limits.pop("cost_limit", None), **limits})
        self.budget, self.errors = RunBudget(limits), TrialErrors()
        self.dispatcher = Dispatcher(self, self.budget, self.errors, concurrency)
        if stored:
            started = sum(not each.cancelled for each in stored)
            self.budget.resume(StoredTrials(stored, record), started, spent)

    async def run(self, request, scope):
        self.launched.append(request)
        fields = {"id": f"t-{len(self.launched)}", **(self._endings.pop(0) if self._endings else {})}
        self._running += 1
        self.most_at_once = max(self.most_at_once, self._running)
        with scope:
            await trio.sleep(1)
            self.budget.spend(self._cost or 0)
        self._running -= 1
        return record(request, **fields | (CANCELLED if scope.cancelled_caught else {}))

    async def recall(self, trial):
        self.recalled.append(trial.id)

    def dispatch(self, *studies, stop=None):
        """Returns the seconds that it took. `stop` is when to stop the run, and why."""

        async def main():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.dispatcher.run, studies)
                if stop:
                    await trio.sleep(stop[0])
                    self.budget.stop(stop[1])
            return trio.current_time()

        return trio.run(main, clock=MockClock(autojump_threshold=0))


ERROR = {"verdict": "error"}
CANCELLED = {"verdict": "inconclusive", "cancelled": True}


def test_studies_take_turns_until_one_is_done():
    rig = Rig()
    rig.dispatch(Batch("a", 6), Batch("b", 2), Batch("c", 2))
    names = [request.subject.agent for request in rig.launched]
    assert sorted(names[:3]) == ["a", "b", "c"] and names[3:6] == names[:3] and names[6:] == ["a"] * 4


def test_every_slot_is_used_and_no_more():
    rig = Rig(concurrency=3)
    assert rig.dispatch(Batch("a", 7), Batch("b", 2)) == 3
    assert (rig.most_at_once, len(rig.launched)) == (3, 9)


def test_a_study_that_waits_for_a_result_holds_no_slot_and_is_asked_again():
    rig, careful, eager = Rig(concurrency=3), Batch("a", 3, one_by_one=True), Batch("b", 6)
    assert rig.dispatch(careful, eager) == 3
    assert (careful.verdicts, eager.verdicts) == (["pass"] * 3, ["pass"] * 6)


def test_the_trial_limit_lets_running_trials_finish_and_spares_mutants():
    rig, study = Rig(concurrency=2, trials=3), Batch("a", 5)
    rig.dispatch(study)
    assert (study.verdicts, rig.budget.stopped_by, rig.budget.trials_left()) == (["pass"] * 3, "trials", 0)
    rig.dispatch(mutants := Batch("a", 2, purpose="mutant", mutant="noop"))
    assert mutants.verdicts == ["pass"] * 2


def test_a_study_that_just_fits_the_trial_limit_stops_nothing():
    rig = Rig(trials=3)
    rig.dispatch(Batch("a", 3))
    assert (rig.budget.stopped_by, rig.budget.trials_left()) == (None, 0)


def test_the_cost_limit_starts_no_further_trial():
    rig = Rig(cost=0.5, cost_limit=1.5)
    rig.dispatch(Batch("a", 9))
    assert (len(rig.launched), rig.budget.stopped_by) == (3, "cost")


@pytest.mark.parametrize("reason", ["interrupt", "duration", "changed_file"])
def test_a_stop_cancels_the_running_trials_and_starts_none(reason):
    rig, study = Rig(concurrency=2), Batch("a", 9)
    assert rig.dispatch(study, stop=(1.5, reason)) == 1.5
    assert study.verdicts == ["pass", "pass", "inconclusive", "inconclusive"]
    rig.dispatch(Batch("a", 1, purpose="mutant", mutant="noop"))
    assert (len(rig.launched), rig.budget.stopped_by, rig.errors.broken) == (4, reason, [])


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [("trials", "cost", "cost"), ("cost", "duration", "cost"), ("cost", "interrupt", "interrupt")],
)
def test_the_reason_for_a_stop_is_the_gravest_or_else_the_first(first, second, kept):
    budget = Rig().budget
    budget.stop(first)
    budget.stop(second)
    assert budget.stopped_by == kept


@pytest.mark.parametrize(
    ("errors", "limit", "launches", "verdict", "retried", "broken"),
    [(2, 9, 3, "pass", ["t-1", "t-2"], []), (3, 9, 3, "error", [], ["t-3"]), (3, 2, 2, "error", [], ["t-2"])],
)
def test_an_error_is_retried_twice_within_the_limit(errors, limit, launches, verdict, retried, broken):
    rig, study = Rig(endings=[ERROR] * errors, trials=limit), Batch("a", 1)
    rig.dispatch(study)
    assert (len(rig.launched), study.verdicts) == (launches, [verdict])
    assert [each.id for each in rig.errors.retried] == retried
    assert [each.id for each in rig.errors.broken] == broken


@pytest.mark.parametrize(("agent_started", "retry_of"), [(True, "t-1"), (False, None)])
def test_a_study_learns_of_an_error_only_if_the_agent_had_started(agent_started, retry_of):
    study = Batch("a", 1)
    Rig(endings=[ERROR | {"agent_started": agent_started}, ERROR | {"agent_started": False}]).dispatch(study)
    [(request, trial)] = study.told
    assert (request.retry_of, request.ticket, trial.id) == (retry_of, study.requests[0].ticket, "t-3")


def test_a_resumed_run_launches_only_what_did_not_finish():
    study = Batch("a", 4)
    endings = [{"verdict": "fail"}, CANCELLED, ERROR | {"agent_started": True}]
    stored = [record(study.requests[n], id=f"old-{n}", **ending) for n, ending in enumerate(endings)]
    rig = Rig(stored=stored, trials=6)
    assert rig.budget.trials_left() == 5  # The finished trial is left until it is asked for.
    rig.dispatch(study)
    assert [(each.repeat, each.retry_of) for each in rig.launched] == [(1, None), (2, "old-2"), (3, None)]
    assert (rig.recalled, study.verdicts) == (["old-0"], ["fail", "pass", "pass", "pass"])
    assert rig.budget.trials_left() == 1


def test_a_resumed_search_gets_all_its_trials_at_once_in_launch_order():
    study = Batch("a", 1, series="search")
    stored = [record(replace(study.requests[0], repeat=n), id=f"old-{n}", launch=9 - n) for n in range(3)]
    rig = Rig(stored=stored)
    rig.dispatch(study)
    [(request, _)] = study.told
    assert [each.id for each in request.recalled] == rig.recalled == ["old-2", "old-1", "old-0"]
    assert not rig.launched


def test_a_resumed_run_that_has_spent_its_money_launches_nothing():
    study = Batch("a", 3)
    rig = Rig(stored=[record(study.requests[0])], spent=2.0, cost_limit=2.0)
    rig.dispatch(study)
    assert (rig.launched, study.verdicts, rig.budget.stopped_by) == ([], ["pass"], "cost")
