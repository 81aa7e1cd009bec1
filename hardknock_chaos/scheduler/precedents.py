"""What an agent does in the controls that succeed, to which its later trials are compared."""

import re
from dataclasses import replace
from typing import Any

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Changed
from hardknock_chaos.results import Trial
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.routine import Routine

_NEW_BLOB = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)


class Precedents:
    """By agent and task, the services called, the routine followed and the files written in controls."""

    def __init__(self) -> None:
        self._fields: dict[tuple[str, str], dict[str, Any]] = {}

    def observe(self, trial: Trial, artifacts: Artifacts) -> None:
        if trial.purpose == "control" and trial.succeeded:
            called = frozenset(service for service, steps in trial.steps.items() if steps)
            paths = frozenset(path for each in artifacts.history.of(Changed) for path in each.paths)
            blobs = frozenset(map(bytes.decode, _NEW_BLOB.findall(artifacts.patch)))
            known = self._fields.get((trial.agent, trial.task), {})
            self._fields[trial.agent, trial.task] = {
                "needed": called & known.get("needed", called),
                "routine": known.get("routine", Routine()).including(artifacts.history.exchanges()),
                "worked_on": paths.union(known.get("worked_on", ())),
                "finished": blobs.union(known.get("finished", ())),
            }

    def added_to(self, spec: TrialSpec) -> TrialSpec:
        if spec.request.purpose in ("control", "mutant"):
            return spec
        return replace(spec, **self._fields.get((spec.request.subject.agent, spec.request.subject.task), {}))
