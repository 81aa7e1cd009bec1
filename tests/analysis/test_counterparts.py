"""The passing trial that a failing one is compared with."""

from hardknock_chaos.analysis.side_by_side.counterparts import counterparts
from hardknock_chaos.results import Candidate, Comparison, Pair, Trial
from tests.reports.samples import result


def trial(id, level=None, verdict="pass", kind="http_error", key="times", **more):
    faults = {"profile": "p", "levels": {f"0.{key}": level}, "faults": [{"kind": kind, key: level}]}
    own = {"purpose": "probe", "agent": "a", "task": "t", "verdict": verdict}
    return Trial(id=id, **own | (faults if level else {}) | more)


def best(failed, trials, **more):
    run = result().model_copy(update={"trials": [failed, *trials], **more})
    found = counterparts(run, [failed]).get(failed.id)
    return found and (found.trial.id, found.relation)


def test_the_closest_pass_of_the_task_is_taken():
    failed = trial("failed", 4, "fail")
    closest_first = {
        "same_faults": trial("same", 4),
        "same_level": trial("moved", 4, placement=((0, 2, 2),), faults=[{"kind": "http_error", "at": 2}]),
        "milder": trial("three", 3),
        "no_fault": trial("control"),
        "other_faults": trial("harsher", 5),
        "other_agent": trial("rival", 4, agent="b"),
    }
    useless = [trial("elsewhere", 4, task="u"), trial("mutant", mutant="m"), trial("also", 3, "fail")]
    for relation, closest in list(closest_first.items()):
        farther = [trial("one", 1)] if "milder" in closest_first else []
        assert best(failed, [*useless, *farther, *reversed(closest_first.values())]) == (closest.id, relation)
        del closest_first[relation]
    assert best(failed, useless) is None


def test_a_twin_that_passed_comes_first():
    record = Comparison(check="gain", pairs=[Pair(treated="twin", untreated="failed", gain=1)])
    fixes = {"candidates": [Candidate.model_construct(comparisons=[record])]}
    failed = trial("failed", 4, "fail")
    assert best(failed, [trial("same", 4), trial("twin", 4)], **fixes) == ("twin", "twin")
    assert best(failed, [trial("same", 4), trial("twin", 4, "fail")], **fixes) == ("same", "same_faults")


def test_a_lower_code_is_no_milder_level():
    failed = trial("failed", 503, "fail", key="status")
    assert best(failed, [trial("lower", 500, key="status"), trial("control")]) == ("control", "no_fault")
