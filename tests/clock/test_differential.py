"""Generated agents get the same verdicts, and make the same requests, in both clocks.

For more of them: DIFFERENTIAL_AGENTS=200 pytest tests/clock/test_differential.py"""

import contextlib
import json
import os
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.results import Treatment
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.run import run_workflow
from hardknock_chaos.studies.study import Subject, TrialRequest
from hardknock_chaos.studies.workflows.base import SingleTrial, Workflow
from tests.clock.generated.plans import MAIN_STEPS, RESTART, generate

AGENTS = int(os.environ.get("DIFFERENTIAL_AGENTS", len(MAIN_STEPS)))


def python(file, argument):
    return [sys.executable, "-IS", str(Path(__file__).with_name("generated") / file), argument]


def campaign_of(cases, clock, jobs):
    return {
        "seed": 1,
        "clock": clock,
        "agents": {
            case.name: {"command": python("agent.py", json.dumps(case.plan)), "timeout": f"{case.timeout}s"}
            for case in cases
        },
        "services": {
            "api": {"start": python("servers.py", "api")},
            "tools": {"stdio": python("servers.py", "tools"), "safe_to_repeat": [{"tool": "*"}]},
        },
        "task": {"checks": ["test -f done"]},
        "profiles": {case.name: {"faults": case.faults} for case in cases},
        "limits": {"concurrency": jobs, "trials": len(cases)},
    }


def run(lab, cases, clock, jobs):
    """Each case's one trial with its history, by name. A plain campaign cannot ask for a given reflex."""
    by_name, ended = {case.name: case for case in cases}, {}

    def request(case):
        service = None if case.reflex == RESTART else "api"
        treatment = case.reflex and Treatment(id="reflex", service=service, strategy=case.reflex)
        return TrialRequest("probe", Subject(case.name, "task"), case.name, treatment=treatment)

    class OneTrialEach(Workflow):
        planned, is_complete = len(cases), True

        def stages(self):
            yield [SingleTrial(request(case)) for case in cases]

        def degraded_after(self, request):
            return by_name[request.profile].degraded_after

        def observe(self, trial, history):
            ended[trial.profile] = trial, history

    with contextlib.chdir(lab.folder):
        run_workflow(load_campaign(lab.campaign(campaign_of(cases, clock, jobs))), RunOptions(OneTrialEach))
    return ended


def behaviour(trial, history):
    """All that must not depend on the clock. Services are called side by side, so each has its own order."""
    requests = defaultdict(list)
    for each in history.exchanges():
        asked, faults = each.request, [fault.kind for fault in each.faults]
        requests[asked.service].append(
            (
                asked.method,
                asked.path,
                asked.tool,
                asked.attempt,
                faults,
                len(each.tries),
                each.status,
                each.ok,
            )
        )
    kept = ("verdict", "cause", "findings", "exit_code", "fired", "reflex")
    return {name: getattr(trial, name) for name in kept} | requests


@pytest.mark.slow
@pytest.mark.timeout(240 + 5 * AGENTS)
def test_generated_agents_behave_alike_in_both_clocks(lab):
    cases = [generate(seed) for seed in range(AGENTS)]
    real, skip = run(lab, cases, "real", len(MAIN_STEPS)), run(lab, cases, "skip", 2)

    assert {name: behaviour(*each) for name, each in skip.items()} == {
        name: behaviour(*each) for name, each in real.items()
    }
    for case in cases:
        (waited, _), (skipped, _) = real[case.name], skip[case.name]
        assert (case.name, skipped.verdict) == (case.name, case.verdict), skipped.reason
        assert waited.skipped_ms == 0
        assert skipped.duration_ms >= case.waits * 1000, case
        assert case.waits * 1000 / 4 < skipped.skipped_ms < waited.duration_ms, (skipped.clock_note, case)
