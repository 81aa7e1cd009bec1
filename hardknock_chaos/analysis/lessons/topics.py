"""The topics of a run's result: each question that its trials bear on, with the run's claims about it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.results import (
    Basis,
    Candidate,
    Comparison,
    Envelope,
    LessonKind,
    Reflex,
    RunResult,
    Scope,
    Trial,
)
from hardknock_chaos.results.base import on_a_recording, step_noun
from hardknock_chaos.studies.fixes.identity import scope_of
from hardknock_chaos.studies.fixes.wording import abandonment, described
from hardknock_chaos.studies.sample import may_hide_a_failure, surely_succeeded

_PLACING = ("at", "until", "per", "match")
_NOT_WORTH_A_LESSON = ("gave_up", "not_exercised")
_INTERACTION = "It fails more often under these faults than with any one removed."
_FIX_CLAIMS: dict[LessonKind, str] = {"helps": "helps", "harms": "does harm", "no_gain": "gains nothing much"}


@dataclass(frozen=True)
class LessonClaim:
    """One claim about a topic. `about` names the finding or the fix, if it is about one."""

    kind: LessonKind
    text: str
    about: str | None = None


@dataclass(frozen=True)
class CandidateChange:
    """What a candidate changes. But for `identity`, these are fields of its lessons."""

    identity: str | None
    """A hash of it, where the run's pins do not say what it is."""
    hypothesis: str | None
    settings: list[str]
    patch: str | None
    patch_notes: list[str]
    patch_folder: str


@dataclass(frozen=True)
class Topic:
    """What a lesson is about: one condition with its `trials`, or one `comparison` of a fix."""

    key: object
    scope: Scope
    task: str
    basis: Basis
    faults: list[dict[str, Any]]
    claims: list[LessonClaim] = field(default_factory=list)
    ruled_out: tuple[LessonKind, ...] = ()
    trials: Sequence[Trial] = ()
    comparison: Comparison | None = None
    change: CandidateChange | None = None

    def details(self, kind: LessonKind) -> dict[str, Any]:
        """What this run knows of such a lesson besides its trials."""
        fields = (
            {key: value for key, value in vars(self.change).items() if key != "identity"}
            if self.change
            else {}
        )
        if self.comparison and self.comparison.outcome == kind:
            fields["reason"] = described(self.comparison)
        return fields

    def evidence(self, kind: LessonKind, about: str | None) -> tuple[list[str], list[str]]:
        """The trials for such a claim, and those against it. A pair is cited by its treated trial."""
        if record := self.comparison:
            wanted = {"helps": (1,), "harms": (-1,)}.get(kind, (0, -1))
            sides = {pair.treated: pair.gain in wanted for pair in record.pairs if pair.gain is not None}
            if kind == "helps":  # what may have been a loss counts against it
                sides |= {pair.treated: False for pair in record.pairs if pair.may_be_a_loss}
            if record.harm_in:
                sides[record.harm_in] = kind == "harms"
        elif kind == "finding":
            sides = {trial.id: about in trial.findings for trial in self.trials if trial.judged}
        elif kind == "holds":
            sides = {trial.id: surely_succeeded(trial) for trial in self.trials}
        else:
            sides = {trial.id: not trial.succeeded for trial in self.trials if not may_hide_a_failure(trial)}
        return [id for id in sides if sides[id]], [id for id in sides if not sides[id]]


def _is_evidence(trial: Trial) -> bool:
    is_doubtful = may_hide_a_failure(trial) and trial.is_finished
    return trial.purpose in ("probe", "coverage") and (
        is_doubtful or (trial.judged and trial.faults_fired > 0)
    )


def topics_of(result: RunResult, changes: Mapping[str, CandidateChange]) -> Iterator[Topic]:
    probes = grouped(
        filter(_is_evidence, result.trials), lambda each: (each.agent, each.subject_task, each.profile)
    )
    groups = result.envelopes, result.interactions, result.candidates
    agents = {each.agent for group in groups for each in group}
    scopes = {agent: scope_of(agent, result.pins, result.trials) for agent in agents}
    for envelope in result.envelopes:
        own = probes[envelope.agent, envelope.task, envelope.profile]
        yield from _levels(envelope, scopes[envelope.agent], own)
    for found in result.interactions:
        own = probes[found.agent, found.task, found.profile]
        for example in (trial for trial in own if trial.id == found.example):
            faults = [example.faults[index] for index in found.faults]
            claims = [LessonClaim("interaction", _INTERACTION)]
            trials = [trial for trial in own if trial.faults == example.faults]
            scope = _at_service(scopes[found.agent], faults)
            yield Topic("together", scope, found.task, example.basis, faults, claims, trials=trials)
    for reflex in result.reflexes:
        if reflex.scope:
            for record in reflex.comparisons:
                name = f"The reflex ({reflex.summary})"
                yield _fix(reflex.reflex_id, name, None, record, reflex.scope, reflex)
    for candidate in result.candidates:
        # What a candidate does depends on the code that it is applied to, so its topic includes that code.
        pins, settings = result.pins, result.pins.get("settings", {})
        version = [settings.get(f"candidates.{candidate.name}"), settings.get(f"tasks.{candidate.task}")]
        version += [pins.get("candidates", {}).get(candidate.name), pins.get("tree")]
        if (change := changes.get(candidate.name)) and change.identity:
            version = [change.identity, settings.get(f"tasks.{candidate.task}"), pins.get("tree")]
            version += [candidate.against.commit] if candidate.against else []
        name = f"The candidate {candidate.name}"
        if candidate.against:
            name = f"The change to commit {candidate.against.commit[:10]}"
        for record in candidate.comparisons:
            scope = _at_service(scopes[candidate.agent], record.faults)
            topic = _fix(candidate.name, name, version, record, scope, candidate)
            yield replace(topic, change=change)


def _levels(envelope: Envelope, scope: Scope, probes: Sequence[Trial]) -> Iterator[Topic]:
    """A topic for each level. The claims are the envelope's bounds, and each finding where it first shows."""
    by_levels = grouped(probes, lambda each: frozenset(each.levels.items()))
    told = set(_NOT_WORTH_A_LESSON)
    holds, breaks = "copes", "fails"
    if envelope.has_uncaught_errors:
        holds, breaks = "stops on an uncaught error", "fails to stop"
    elif envelope.expect == "stop":
        holds, breaks = "stops cleanly", "does not stop cleanly"
    for point in envelope.points:
        own = by_levels[frozenset(envelope.levels_at(point.level).items())]
        # A profile that combines also has trials with some of its faults off, and a later step has its own.
        example = next((trial for trial in own if trial.id == point.example), own[0] if own else None)
        if example is None:
            continue
        trials = [trial for trial in own if trial.faults == example.faults]
        claims = []
        if point.outcome == "held" and point.level == envelope.holds_up_to:
            claims.append(LessonClaim("holds", f"It {holds}{_limits(envelope)}."))
        if point.outcome == "broke" and point.level in (envelope.breaks_at, *envelope.dips):
            text = f"It {breaks}{_later_step(envelope)}{on_a_recording(envelope.basis)}."
            claims.append(LessonClaim("breaks", text))
        findings = {finding for trial in trials if trial.judged for finding in trial.findings}
        for finding in sorted(findings - told):
            told.add(finding)
            claims.append(LessonClaim("finding", f"It shows {finding}.", finding))
        opposites: dict[str, tuple[LessonKind, ...]] = {"held": ("breaks",), "broke": ("holds",)}
        faults, ruled_out = _unmoved(example, envelope), opposites.get(point.outcome, ())
        where = _at_service(scope, faults)
        yield Topic(envelope.expect, where, envelope.task, envelope.basis, faults, claims, ruled_out, trials)


def _unmoved(trial: Trial, envelope: Envelope) -> list[dict[str, Any]]:
    """The trial's faults as the profile has them, whichever step they were moved to."""
    faults = list(trial.faults)
    for index, _, _ in trial.placement:
        kept = {key: value for key, value in faults[index].items() if key not in _PLACING}
        declared = {key: value for key, value in envelope.faults[index].items() if key in _PLACING}
        faults[index] = kept | declared
    return faults


def _later_step(envelope: Envelope) -> str:
    coverage = envelope.coverage
    step = step_noun(envelope.faults[0] if envelope.faults else {})
    return f" at {step} {coverage.weakest}" if coverage and coverage.moved and coverage.weakest != 1 else ""


def _limits(envelope: Envelope) -> str:
    coverage = envelope.coverage
    is_partial = coverage is not None and coverage.struck < coverage.steps
    steps = f" at {coverage.struck} of its {coverage.steps} steps" if coverage and is_partial else ""
    if coverage and coverage.abandoned:
        steps += f", but without {a_few_of(coverage.abandoned)}, which never succeeded"
    return steps + on_a_recording(envelope.basis)


def _fix(
    id: str, name: str, version: object, record: Comparison, scope: Scope, fix: Reflex | Candidate
) -> Topic:
    """The topic of one comparison. A gain is claimed only once the fix is supported; "no harm" never is."""
    status, basis = fix.status, fix.basis
    says = {
        "helps": status == "supported" and record.check != "timed",
        "harms": True,
        "no_gain": status == "contradicted",
    }
    claims = [
        LessonClaim(kind, f"{name} {verb}{abandonment([record])}{on_a_recording(basis)}.", id)
        for kind, verb in _FIX_CLAIMS.items()
        if record.outcome == kind and says[kind]
    ]
    ruled_out = [kind for kind in _FIX_CLAIMS if record.outcome not in (kind, "undecided")]
    if status == "contradicted":
        ruled_out.append("helps")
    key = [id, version, record.check, *([] if record.measure == "success" else [record.measure])]
    return Topic(key, scope, fix.task, basis, record.faults, claims, tuple(ruled_out), comparison=record)


def _at_service(scope: Scope, faults: Sequence[dict[str, Any]]) -> Scope:
    services = {fault.get("service") for fault in faults}
    return scope.model_copy(update={"service": services.pop() if len(services) == 1 else None})
