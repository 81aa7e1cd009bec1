"""What a caller may read of the campaign and of its evidence. As in `answers`, fields are picked by name."""

from collections.abc import Sequence
from typing import Any

from hardknock_chaos.bridge.admission import why_no_patch
from hardknock_chaos.bridge.answers import Answer
from hardknock_chaos.bridge.frozen_campaign import FrozenCampaign
from hardknock_chaos.bridge.proposal import is_from_an_untrusted_caller
from hardknock_chaos.campaign.model.profiles import Profile
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.evidence.search import search
from hardknock_chaos.evidence.store import Evidence, RunListing
from hardknock_chaos.reports.wording.headlines import headline, standard
from hardknock_chaos.results import Envelope, Lesson, Reflex, RunResult
from hardknock_chaos.studies.fixes.identity import for_task, scope_of

_OF_AN_ENVELOPE = {"agent", "task", "profile", "axis", "fixed", "basis", "faults", "expect"}
_OF_ITS_EDGES = {"holds_up_to", "breaks_at", "certified", "exercised", "dips"}
_OF_A_POINT = {"level", "outcome", "passed", "degraded", "fail", "inconclusive", "error", "findings"}
_OF_A_LESSON = {"kind", "task", "claim", "basis", "contradicted", "imported"}
_OF_ITS_AUTHOR = {"hypothesis", "patch", "patch_notes", "patch_folder"}
_OF_ITS_TRIALS = {"errors", "errors_with_fix", "reason", "settings"}
_OF_A_REFLEX = {"agent", "task", "profile", "service", "basis", "status", "armed", "strategy", "summary"}


def outline(frozen: FrozenCampaign) -> Answer:
    campaign = frozen.campaign
    return {
        "campaign": campaign.name,
        "agents": list(campaign.agents),
        "tasks": list(campaign.tasks),
        "profiles": {name: _of_profile(profile) for name, profile in campaign.profiles.items()},
        "patches_refused_because": why_no_patch(campaign, is_trusted=frozen.is_trusted),
    }


def _of_profile(profile: Profile) -> Answer:
    levels = {
        name: "any step from 1" if ladder.of_each_step else list(ladder.levels)
        for name, ladder in profile.ladders.items()
    }
    return {"faults": _without_commands(profile.fault_settings), "levels": levels}


async def newest_envelopes(frozen: FrozenCampaign, evidence: Evidence) -> Answer:
    for listing in await _own_runs(frozen, evidence):
        if listing.exit_code not in (ExitCode.OK, ExitCode.MISSED):
            continue
        run = await evidence.load_run(listing.run)
        if run.kind == "run" and run.envelopes and not any(caveat.unsound for caveat in run.caveats):
            envelopes = [_of_envelope(each, run, frozen) for each in run.envelopes]
            lines = [
                f"{each['agent']} / {each['task']} / {each['profile']}: {each['summary']}"
                for each in envelopes
            ]
            heading = {"run": run.run, "started_at": run.started_at}
            return heading | {"summary": "\n".join(lines), "envelopes": envelopes}
    return {"run": None, "summary": "This campaign has no sound run yet.", "envelopes": []}


def _of_envelope(envelope: Envelope, run: RunResult, frozen: FrozenCampaign) -> Answer:
    envelope = envelope.model_copy(update={"faults": _without_commands(envelope.faults)})
    scope = for_task(scope_of(envelope.agent, run.pins, []), run.pins, envelope.task)
    is_stale = frozen.has_changed_since(scope, envelope.task)
    words = headline(envelope, standard(run.target, run.confidence))
    return envelope.model_dump(include=_OF_AN_ENVELOPE | _OF_ITS_EDGES) | {
        "summary": f"{words} (stale: the agent or its checks have changed since)" if is_stale else words,
        "stale": is_stale,
        "points": [point.model_dump(include=_OF_A_POINT) for point in envelope.points],
    }


async def learned(frozen: FrozenCampaign, query: str, most: int, evidence: Evidence) -> Answer:
    runs = {listing.run for listing in await _own_runs(frozen, evidence)}
    known = await evidence.known_lessons()
    lessons = [_of_lesson(each, frozen) for each in known if each.imported or runs.intersection(each.runs)]
    reflexes = [
        _of_reflex(each, frozen)
        for each in await evidence.reflexes()
        if await evidence.reflex_campaign(each.reflex_id) == frozen.campaign.file
    ]
    return {"lessons": search(lessons, query)[:most], "reflexes": search(reflexes, query)[:most]}


async def _own_runs(frozen: FrozenCampaign, evidence: Evidence) -> list[RunListing]:
    return [each for each in await evidence.runs() if each.campaign_file == str(frozen.campaign.file)]


def _of_lesson(lesson: Lesson, frozen: FrozenCampaign) -> Answer:
    faults = _without_commands(lesson.faults)
    kinds = " and ".join(fault["kind"] for fault in faults)
    details = _details_of(lesson, is_trusted=frozen.is_trusted)
    return (
        lesson.model_dump(include=_OF_A_LESSON)
        | details
        | {
            "id": lesson.lesson_id,
            "agent": lesson.scope.agent,
            "condition": lesson.condition if faults == lesson.faults else kinds,
            "trials_for": lesson.trials_for,
            "trials_against": lesson.trials_against,
            "stale": lesson.stale or frozen.has_changed_since(lesson.scope, lesson.task),
        }
    )


def _details_of(lesson: Lesson, *, is_trusted: bool) -> Answer:
    """The fields that may quote a grader. Those that are left out are not searched either."""
    shown = _OF_ITS_AUTHOR if is_from_an_untrusted_caller(lesson.about) else set()
    if lesson.patch and (text := lesson.patch.encode(errors="replace").decode()) != lesson.patch:
        note = f"Bytes that are not UTF-8 show as ?. For the exact patch: lessons {lesson.lesson_id} --patch"
        lesson = lesson.model_copy(update={"patch": text, "patch_notes": [*lesson.patch_notes, note]})
    fields = lesson.model_dump(include=_OF_ITS_AUTHOR | _OF_ITS_TRIALS if is_trusted else shown)
    return {key: value for key, value in fields.items() if value}


def _of_reflex(reflex: Reflex, frozen: FrozenCampaign) -> Answer:
    return reflex.model_dump(include=_OF_A_REFLEX) | {
        "id": reflex.reflex_id,
        "trigger": reflex.trigger_condition,
        "contradicted": reflex.status == "contradicted",
        "stale": reflex.stale or bool(reflex.scope and frozen.has_changed_since(reflex.scope, reflex.task)),
    }


def _without_commands(faults: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{key: value for key, value in fault.items() if key != "run"} for fault in faults]
