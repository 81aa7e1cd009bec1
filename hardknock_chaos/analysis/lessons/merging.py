"""Turning claims into lessons, and merging those across runs. Ids ignore campaign, commit and addresses."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hardknock_chaos.analysis.lessons.topics import CandidateChange, LessonClaim, Topic, topics_of
from hardknock_chaos.common import seeds
from hardknock_chaos.results import Lesson, LessonKind, RunResult
from hardknock_chaos.studies.fixes.identity import for_task, has_other_checks

MAX_CITED = 20
"""The most trials cited for a lesson, and the most against. `prune` keeps what is cited."""


def lessons_of(
    result: RunResult, known: Iterable[Lesson] = (), changes: Mapping[str, CandidateChange] = {}
) -> list[Lesson]:
    """What this run claims, and every known lesson that its trials bear on, for or against."""
    book: defaultdict[str, dict[str, Lesson]] = defaultdict(dict)
    for lesson in known:
        book[lesson.topic][lesson.lesson_id] = lesson
    scoped = (
        replace(each, scope=for_task(each.scope, result.pins, each.task))
        for each in topics_of(result, changes)
    )
    topics = [(_topic_id(topic, book), topic) for topic in scoped]
    for id, topic in topics:
        for claim in topic.claims:
            lesson = _blank(id, topic, claim)
            if not any((each.kind, each.about) == (claim.kind, claim.about) for each in book[id].values()):
                book[id][lesson.lesson_id] = _with_opposite(lesson, book[id].values())
    before = {id: lesson for lessons in book.values() for id, lesson in lessons.items()}
    touched: dict[str, Lesson] = {}
    for id, topic in topics:
        worded = {(claim.kind, claim.about): claim.text for claim in topic.claims}
        for lesson in book[id].values():
            evidence_for, evidence_against = topic.evidence(lesson.kind, lesson.about)
            is_news = not {*evidence_for, *evidence_against} <= lesson.cited
            seen = {
                "evidence_for": evidence_for,
                "evidence_against": evidence_against,
                "runs": [result.run] if is_news else [],
                "contradicted": lesson.kind in topic.ruled_out,
                "stale": False,
                "scope": topic.scope,
                "claim": worded.get((lesson.kind, lesson.about), lesson.claim),
                **topic.details(lesson.kind),
            }
            so_far = touched.get(lesson.lesson_id, lesson)
            touched[lesson.lesson_id] = merged(so_far, lesson.model_copy(update=seen))
    # Pairs are few, and come up again in later runs, where only their ids keep them from counting twice.
    of_pairs = {id for id, topic in topics if topic.comparison}
    return [
        lesson if lesson.topic in of_pairs else _sampled(lesson, before[id], result.run)
        for id, lesson in touched.items()
    ]


def _with_opposite(lesson: Lesson, others: Iterable[Lesson]) -> Lesson:
    """A new lesson starts with the evidence of its opposite, so that one lucky run does not look spotless."""
    opposite = {"holds": "breaks", "breaks": "holds"}.get(lesson.kind)
    for other in others:
        if other.kind == opposite and other.runs:
            known = {
                "evidence_for": other.evidence_against,
                "evidence_against": other.evidence_for,
                "uncited": {run: counts[::-1] for run, counts in other.uncited.items()},
                "runs": other.runs,
                "contradicted": True,
            }
            return lesson.model_copy(update=known)
    return lesson


def _sampled(lesson: Lesson, before: Lesson, run: str) -> Lesson:
    """The lesson with at most `MAX_CITED` trials a side, and a count of the rest. Old citations stay."""
    sides = {key: getattr(lesson, key) for key in ("evidence_for", "evidence_against")}
    cited = {key: ids[: max(MAX_CITED, len(getattr(before, key)))] for key, ids in sides.items()}
    more = tuple(len(sides[key]) - len(cited[key]) for key in sides)
    return lesson.model_copy(update={**cited, "uncited": lesson.uncited | ({run: more} if any(more) else {})})


def merged(stored: Lesson, fresh: Lesson) -> Lesson:
    lists = {
        key: list(dict.fromkeys([*getattr(stored, key), *getattr(fresh, key)]))
        for key in ("evidence_for", "evidence_against", "runs")
    }
    uncited, contradicted = stored.uncited | fresh.uncited, stored.contradicted or fresh.contradicted
    return fresh.model_copy(update={**lists, "uncited": uncited, "contradicted": contradicted})


def _topic_id(topic: Topic, book: Mapping[str, Mapping[str, Lesson]]) -> str:
    """The ids of format 1 left out the task, code and checks. A lesson that has such an id keeps it."""
    scope = topic.scope.model_dump(exclude={"code", "checks"})
    oldest = f"{seeds.derive(json.dumps([topic.key, scope, topic.basis, topic.faults], sort_keys=True)):016x}"
    for id in (oldest, of_task := topic_for(oldest, topic.task)):
        if any(
            (each.task, each.scope.code) == (topic.task, topic.scope.code)
            and not has_other_checks(each.scope, topic.scope)
            for each in book.get(id, {}).values()
        ):
            return id
    return topic_for(of_task, (topic.scope.code or "") + (topic.scope.checks or ""))


def topic_for(topic: str, part: str) -> str:
    """The id of a narrower topic."""
    return f"{seeds.derive(topic, part):016x}"


def lesson_id(topic: str, kind: LessonKind, about: str | None) -> str:
    return f"l-{seeds.derive(topic, kind, about) >> 24:010x}"


def _blank(id: str, topic: Topic, claim: LessonClaim) -> Lesson:
    return Lesson(
        lesson_id=lesson_id(id, claim.kind, claim.about),
        topic=id,
        kind=claim.kind,
        about=claim.about,
        scope=topic.scope,
        task=topic.task,
        basis=topic.basis,
        condition=" and ".join(map(_in_words, topic.faults)) or "no fault",
        faults=topic.faults,
        claim=claim.text,
    )


def _in_words(fault: dict[str, Any]) -> str:
    keys = [
        f"{key} {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in fault.items()
        if key not in ("kind", "service") and value is not None
    ]
    where = f" on {fault['service']}" if fault.get("service") else ""
    return f"{fault['kind']}{where}" + (f" ({', '.join(keys)})" if keys else "")
