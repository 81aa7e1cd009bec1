"""What an agent does in the controls that succeed, to which its later trials are compared."""

import re
from dataclasses import replace

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Changed
from hardknock_chaos.results import Trial
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts.routine import Routine

_NEW_BLOB = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)


class Precedents:
    def __init__(self) -> None:
        self._called: dict[tuple[str, str], frozenset[str]] = {}
        self._routines: dict[tuple[str, str], Routine] = {}
        self._paths: dict[tuple[str, str], set[str]] = {}
        self._blobs: dict[tuple[str, str], set[str]] = {}

    def observe(self, trial: Trial, artifacts: Artifacts) -> None:
        if trial.purpose == "control" and trial.succeeded:
            called = frozenset(service for service, steps in trial.steps.items() if steps)
            subject = (trial.agent, trial.task)
            self._called[subject] = self._called.get(subject, called) & called
            routine = self._routines.get(subject, Routine())
            self._routines[subject] = routine.including(artifacts.history.exchanges())
            changes = artifacts.history.of(Changed)
            self._paths.setdefault(subject, set()).update(path for each in changes for path in each.paths)
            self._blobs.setdefault(subject, set()).update(
                map(bytes.decode, _NEW_BLOB.findall(artifacts.patch))
            )

    def added_to(self, spec: TrialSpec) -> TrialSpec:
        subject = (spec.request.subject.agent, spec.request.subject.task)
        if subject not in self._called or spec.request.purpose in ("control", "mutant"):
            return spec
        return replace(
            spec,
            needed=self._called[subject],
            routine=self._routines[subject],
            worked_on=frozenset(self._paths[subject]),
            finished=frozenset(self._blobs[subject]),
        )
