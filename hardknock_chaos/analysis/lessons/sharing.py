"""Merging the lessons of several evidence folders.

Only the folder that made a run counts its trials, and it never turns a counted trial into a cited one. So
the union of the cited trials, with the greatest count for each run, has no trial twice."""

import json
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Lesson
from hardknock_chaos.results.lessons import MAX_ERRORS, SeenError

_WORDING = (
    ("topic", "kind", "about", "scope", "task", "basis", "condition", "faults", "claim", "reason"),
    ("hypothesis", "settings"),
    ("patch_notes", "patch", "patch_folder"),
)
"""The fields that cannot be added up, in groups that are taken whole from one lesson."""
_RIVALS = ({"holds", "breaks"}, {"helps", "harms", "no_gain"})
NOT_SHARED = {"imported", "trials_elsewhere", "cited_elsewhere"}


def joined(lessons: Iterable[Lesson]) -> list[Lesson]:
    """One lesson for each id. Order, grouping and repetition make no difference to the result."""
    by_id = grouped(lessons, lambda each: each.lesson_id)
    return [reduce(_join, by_id[id], by_id[id][0]) for id in sorted(by_id)]


def _join(one: Lesson, other: Lesson) -> Lesson:
    against = {*one.evidence_against, *other.evidence_against}
    counts = grouped([*one.uncited.items(), *other.uncited.items()], lambda each: each[0])
    fields: dict[str, Any] = {
        "lesson_id": one.lesson_id,
        "evidence_for": sorted({*one.evidence_for, *other.evidence_for} - against),
        "evidence_against": sorted(against),
        "uncited": {
            run: max((count for _, count in counts[run]), key=lambda count: (sum(count), count[1]))
            for run in sorted(counts)
        },
        "runs": sorted({*one.runs, *other.runs}),
        "contradicted": one.contradicted or other.contradicted,
        "stale": one.stale or other.stale,
        "errors": _some([*one.errors, *other.errors]),
        "errors_with_fix": _some([*one.errors_with_fix, *other.errors_with_fix]),
    }
    for keys in _WORDING:
        fuller = max((_fullness(each, keys), at) for at, each in enumerate((one, other)))[1]
        fields |= {key: getattr((one, other)[fuller], key) for key in keys}
    return Lesson(**fields)


def _fullness(lesson: Lesson, keys: Sequence[str]) -> tuple[int, int, str]:
    """Of two patches the more redacted wins, and otherwise the text that says more."""
    text = json.dumps(lesson.model_dump(include=set(keys)))
    return len(lesson.patch_notes) if "patch" in keys else 0, len(text), text


def _some(errors: Iterable[SeenError]) -> list[SeenError]:
    in_order = sorted(set(errors), key=lambda each: (each.source, each.name, each.text))
    return [
        each for some in grouped(in_order, lambda each: each.source).values() for each in some[:MAX_ERRORS]
    ]


def with_imported(own: Sequence[Lesson], imported: Iterable[Lesson]) -> list[Lesson]:
    """A folder's own lessons with the trials of imported ones, and then those that were only imported.

    An own lesson keeps its wording, its patch and its staleness, whatever a file says."""
    known, theirs = {each.lesson_id: each for each in own}, joined(imported)
    for each in theirs:
        mine = known.get(each.lesson_id)
        both = _join(mine or each, each)
        elsewhere = {
            "imported": mine is None,
            "trials_elsewhere": max(0, _trials(both) - (_trials(mine) if mine else 0)),
            "cited_elsewhere": sorted(both.cited - (mine.cited if mine else set())),
        }
        if mine is None:
            known[each.lesson_id] = both.model_copy(update=elsewhere)
        elif elsewhere["trials_elsewhere"] or both.contradicted != mine.contradicted:
            kept = {key: getattr(mine, key) for keys in (*_WORDING, ["stale"]) for key in keys}
            known[each.lesson_id] = both.model_copy(update=elsewhere | kept)
    return _with_contradictions(list(known.values()))


def _trials(lesson: Lesson) -> int:
    return lesson.trials_for + lesson.trials_against


def _with_contradictions(lessons: Sequence[Lesson]) -> list[Lesson]:
    """A run marks only its own folder's lessons, so opposite claims from two folders are marked here."""
    topics = grouped(lessons, lambda each: (each.topic, each.about))

    def is_disputed(lesson: Lesson) -> bool:
        return any(
            other.kind != lesson.kind and any({other.kind, lesson.kind} <= rivals for rivals in _RIVALS)
            for other in topics[lesson.topic, lesson.about]
        )

    return [each.model_copy(update={"contradicted": True}) if is_disputed(each) else each for each in lessons]
