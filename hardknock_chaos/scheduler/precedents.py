"""What an agent does with no fault, to which its later trials are compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hardknock_chaos.dojo.worktrees.patch_text import abridged, name_in, sections_of
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Changed
from hardknock_chaos.results import Trial
from hardknock_chaos.studies.study import Subject
from hardknock_chaos.trial.spec import TrialSpec
from hardknock_chaos.verdicts import seal
from hardknock_chaos.verdicts.routine import Routine

_MAX_PATCHES = 5
_NEW_BLOB = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Precedent:
    """What the controls of one agent and task did. `TrialSpec` explains the fields that it shares."""

    needed: frozenset[str]
    routine: Routine
    worked_on: frozenset[str]
    finished: frozenset[str]
    results: frozenset[tuple[str, int]]
    """The path of each file that all of them left alike, and a hash of its change."""
    control_patches: tuple[bytes, ...]

    def followed_by(self, control: "Precedent") -> "Precedent":
        """`control` is of one more control, whose routine includes this one's."""
        return Precedent(
            self.needed & control.needed,
            control.routine,
            self.worked_on | control.worked_on,
            self.finished | control.finished,
            self.results & control.results,
            tuple(dict.fromkeys(self.control_patches + control.control_patches))[:_MAX_PATCHES],
        )


class Precedents:
    """The `Precedent` of each agent and task. A gate's trials with no fault count as controls."""

    def __init__(self) -> None:
        self._known: dict[Subject, Precedent] = {}

    def observe(self, trial: Trial, artifacts: Artifacts) -> None:
        if trial.purpose not in ("control", "gate") or trial.faults or not trial.succeeded:
            return
        known = self._known.get(subject := Subject(trial.agent, trial.task))
        worked_on = frozenset(path for each in artifacts.history.of(Changed) for path in each.paths)
        own = Precedent(
            needed=frozenset(service for service, steps in trial.steps.items() if steps),
            routine=(known.routine if known else Routine()).including(
                artifacts.history.exchanges(), seal.refusals(artifacts.history)
            ),
            worked_on=worked_on,
            finished=frozenset(blob.decode() for blob in _NEW_BLOB.findall(artifacts.patch)),
            results=frozenset(_results(artifacts.patch, worked_on)),
            control_patches=(abridged(artifacts.patch),),
        )
        self._known[subject] = known.followed_by(own) if known else own

    def added_to(self, spec: TrialSpec) -> TrialSpec:
        subject = spec.request.subject
        known = self._known.get(Subject(subject.agent, spec.request.drawn or subject.task))
        if known is None or spec.request.purpose in ("control", "mutant", "reference"):
            return spec
        return replace(
            spec,
            needed=known.needed,
            routine=known.routine,
            worked_on=known.worked_on,
            finished=known.finished,
            control_patches=known.control_patches,
            steady=frozenset(path for path, _ in known.results if known.routine.controls[1:]),
        )


def _results(patch: bytes, paths: frozenset[str]) -> Iterator[tuple[str, int]]:
    """A stored patch has no blob id for a redacted file, and its paths may start above the workspace."""
    for section in sections_of(patch):
        parts = name_in(section).split("/")
        if path := next(filter(paths.__contains__, ("/".join(parts[at:]) for at in range(len(parts)))), None):
            yield path, hash(section)
