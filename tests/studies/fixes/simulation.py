"""Drives the studies of fixes with made-up trials."""

from itertools import count

import yaml

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.results import Reflex, ReflexUse, Trial
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.fixes.reflex import ReflexStudy

BACKOFF = {"algorithm": "exponential_backoff_with_full_jitter"}
FAULT = {"kind": "rate_limit", "service": "api", "times": 2}
_numbers = count()


def context_in(folder, **keys):
    content = {
        "agent": {"command": "true"},
        "services": {"api": {"url": "http://127.0.0.1:9"}},
        "profiles": {"p": {"faults": [FAULT]}},
        **keys,
    }
    (file := folder / "campaign.yaml").write_text(yaml.safe_dump(content))
    return WorkflowContext(load_campaign(file), "r", 0, lambda: 500)


def proposal(**fields):
    names = {"agent": "agent", "task": "task", "profile": "p", "service": "api", "basis": "live"}
    provenance = {"trials": [], "condition": {"levels": {}, "faults": [FAULT]}}
    rest = {"trigger_condition": "429", "summary": "back off", "strategy": BACKOFF, "provenance": provenance}
    return Reflex(reflex_id="x-1", **{**names, **rest, **fields})


def check_of(request):
    return request.comparison.split()[1]


def cure(request):
    """The ending of each trial, for a fix that works and does no harm."""
    if check_of(request) == "permanent":
        return {"verdict": "fail", "reflex": ReflexUse()}
    return {"verdict": "pass" if request.treatment or check_of(request) == "no_fault" else "fail"}


def except_in(check, ending):
    """`ending(order)` overrides fields of the trials of one check."""
    return lambda request: cure(request) | (ending(request) if check_of(request) == check else {})


def trial_for(request, ending):
    fields = {
        "faults": [fault.settings for fault in request.faults or ()],
        "faults_fired": 1,
        "duration_ms": 700,
        "reflex": ReflexUse(fired=1) if request.treatment else None,
    }
    return Trial(
        id=f"t-{next(_numbers)}", purpose="pair", agent="agent", task="task", **fields | ending(request)
    )


def drive(study, ending, limit=1000):
    """Starts all that it asks for, and ends the last one started first."""
    requests = []
    while batch := list(iter(study.ask, None))[: limit - len(requests)]:
        requests += batch
        for request in reversed(batch):
            study.tell(request, trial_for(request, ending))
    return requests


def verified(context, ending=cure, reflex=None, limit=1000):
    study = ReflexStudy(reflex or proposal(), context, 500, lambda treatment: None)
    drive(study, ending, limit)
    return study.result()


def record(fix, check):
    return next(each for each in fix.comparisons if each.check == check)
