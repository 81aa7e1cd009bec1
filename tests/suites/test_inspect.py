"""`task_set: {inspect: ...}` with the real inspect-ai. Each start of it costs about 4 s of CPU."""

import pytest

from hardknock_chaos.errors import CampaignError
from tests.suites.scripts import files_in, graded, load, written
from tests.support import ROOT, probes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("installed"), pytest.mark.timeout(600)]

TASKS = """
    from inspect_ai import Task, task
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import Score, scorer
    from inspect_ai.solver import solver

    SEEN = []

    @solver
    def work():
        async def solve(state, generate):
            SEEN.append(state.sample_id)
            if state.input_text == "raise":
                raise KeyError("order")
            return state
        return solve

    @scorer(metrics=[])
    def ran_alone():
        async def score(state, target):
            return Score(value=SEEN == [state.sample_id] and 1 / len(target.text))
        return score

    @task
    def odd(answer=""):
        samples = [Sample("go", id=id, target=answer) for id in ("a,*", "a,b", "a")]
        return Task(samples, solver=work(), scorer=ran_alone(), epochs=3, model="openai/gpt-4o")

    @task
    def plain(answer=""):
        return Task([Sample("raise"), Sample("go")], solver=work(), scorer=ran_alone(), model="openai/gpt-4o")
"""


def test_a_sample_runs_once_and_alone_and_a_scorers_error_is_not_the_agents(lab):
    lab.write("evals/tasks.py", TASKS)
    keys = {"inspect": "evals/tasks.py", "args": ["-T", "answer=x"]}
    written(lab, keys)
    before = files_in(lab.folder)
    campaign = load(lab, keys)
    assert files_in(lab.folder) == before

    assert campaign.task_set.ids == ("odd/a,*", "odd/a,b", "odd/a", "plain/1", "plain/2")
    assert graded(lab, campaign, "odd/a,*") == (0, 0, "")
    assert graded(lab, campaign, "plain/1") == (1, 1, "KeyError: 'order'")
    failed = "The scorer ran_alone failed: ZeroDivisionError('division by zero')"
    assert graded(lab, campaign, "plain/2") == (0, 126, failed)


def test_a_task_with_no_scorer_is_refused(lab):
    lab.write("task.py", "from inspect_ai import Task, task\n@task\ndef bare(): return Task()")

    with pytest.raises(CampaignError, match="the task bare has no scorer"):
        load(lab, {"inspect": "task.py@bare"})


def test_faults_strike_a_tool_using_solver_and_never_its_grading_model(lab):
    example = (ROOT / "fixtures" / "suites" / "evals" / "orders.py").read_text()
    lab.write("orders.py", example.replace("includes", "model_graded_fact"))
    script = [
        {"when": "GRADE", "then": [{"say": "GRADE: C"}]},
        {"call": "look_up", "arguments": {"order": "{id}"}},
        {"say": "It is {target}."},
    ]
    fault = {"kind": "http_error", "service": "llm", "status": 400, "at": 2}
    campaign = {
        "task_set": {"inspect": "orders.py", "args": ["--model", "openai/gpt-4o", "--limit", "1"]},
        "services": {"llm": {"protocol": "openai", "script": script}},
        "profiles": {"refused": {"faults": [fault]}},
        "controls": 1,
        "repeats": 1,
    }
    result = lab.run(campaign, offline=True)

    [control] = [trial for trial in result["trials"] if trial["purpose"] == "control"]
    assert (control["task"], control["verdict"]) == ("A1", "pass")
    events = [event["type"] for event in lab.history(control["id"])]
    assert events[: events.index("exit")].count("request") == 2
    [probe] = probes(result)
    assert (probe["verdict"], probe["cause"]) == ("fail", "nonzero_exit")
