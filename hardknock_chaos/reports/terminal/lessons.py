"""The stored lessons, laid out for the terminal."""

import shlex
from collections.abc import Sequence

from rich.console import RenderableType

from hardknock_chaos.common.units import counted
from hardknock_chaos.reports.terminal.layout import Blocks, Rows, cell, columns, unbroken
from hardknock_chaos.reports.terminal.learned import STALE, TIMELINE, scope_in_words
from hardknock_chaos.reports.wording.task_sets import name_of
from hardknock_chaos.reports.wording.text import clipped, safe_lines
from hardknock_chaos.results import Lesson
from hardknock_chaos.results.lessons import SeenError

_MAX_FOUND = 10
_WIDTH = 160
_MORE = "For a lesson's trials, errors and patch: hardknock-chaos lessons ID"
_IMPORTED = "No run here has tested this. It is what a file says, so read its patch before you apply it."
_STALE_THERE = "Where it was learned, the agent, its model or the task's checks have changed since."


def lessons_blocks(lessons: Sequence[Lesson]) -> Blocks:
    if not lessons:
        return [[cell("No lessons yet. Every run with faults or candidates leaves some.")]]
    rows: Rows = [
        (
            cell(each.lesson_id, "cyan"),
            each.scope.agent,
            name_of(each.task),
            each.condition,
            cell(_claim(each), "dim" if each.stale else ""),
            str(each.trials_for),
            str(each.trials_against),
        )
        for each in sorted(lessons, key=lambda each: (each.stale, each.scope.agent, each.task or ""))
    ]
    return [
        [columns(rows, ("Lesson", "Agent", "Task", "Under", "Claim", "For", "Against"), keep=[0, 5, 6])],
        [unbroken(_MORE, "dim")],
    ]


def found_blocks(found: Sequence[Lesson], searched: int) -> Blocks:
    """The best results of a search."""
    if not found:
        return [[cell(f"No lesson matches these words ({counted(searched, 'lesson')} searched).")]]
    more = len(found) - _MAX_FOUND
    return [
        *map(_in_brief, found[:_MAX_FOUND]),
        [cell(f"And {more} more, which --json lists.")] if more > 0 else [],
        [unbroken(_MORE, "dim")],
    ]


def _in_brief(lesson: Lesson) -> list[RenderableType]:
    errors = [clipped(" ".join(_error(each).split()), _WIDTH) for each in lesson.errors[:2]]
    facts = [
        *([("Hypothesis", clipped(lesson.hypothesis, _WIDTH))] if lesson.hypothesis else []),
        *(("Error", each) for each in errors),
        ("Under", f"{lesson.condition} (agent {lesson.scope.agent}, task {name_of(lesson.task)})"),
        ("Trials", f"{lesson.trials_for} for this claim, {lesson.trials_against} against"),
    ]
    return [cell(f"{lesson.lesson_id}: {_claim(lesson)}", "bold"), columns(facts, keep=[0])]


def lesson_blocks(lesson: Lesson) -> Blocks:
    elsewhere = (
        f"{counted(lesson.trials_elsewhere, 'trial')} of these ran elsewhere, and cannot be shown here"
    )
    facts = [
        ("Imported", _IMPORTED if lesson.imported else None),
        ("Stale", lesson.stale and (_STALE_THERE if lesson.imported else STALE)),
        ("Hypothesis", lesson.hypothesis),
        *(("Change", each) for each in lesson.settings),
        ("Why", lesson.reason),
        ("About", f"{scope_in_words(lesson.scope)} ({lesson.basis})"),
        ("Task", name_of(lesson.task) or "-"),
        ("Under", lesson.condition),
        ("For", _sample(lesson, lesson.evidence_for, lesson.trials_for)),
        ("Against", _sample(lesson, lesson.evidence_against, lesson.trials_against)),
        ("Elsewhere", lesson.trials_elsewhere and f"{elsewhere}."),
        ("Runs", " ".join(lesson.runs) or "-"),
    ]
    is_of_a_fix = lesson.kind in ("helps", "harms", "no_gain")
    return [
        [cell(f"{lesson.lesson_id}: {_claim(lesson)}", "bold")],
        [columns([(label, text) for label, text in facts if isinstance(text, str)], keep=[0])],
        _errors("Errors without the fix" if is_of_a_fix else "Errors", lesson.errors),
        _errors("Errors with the fix", lesson.errors_with_fix),
        _patch(lesson),
        [unbroken(hint, "dim") for hint in _hints(lesson)],
    ]


def _claim(lesson: Lesson) -> str:
    marks = ", ".join(mark for mark in ("contradicted", "stale", "imported") if getattr(lesson, mark))
    return f"{lesson.claim} ({marks})" if marks else lesson.claim


def _sample(lesson: Lesson, cited: Sequence[str], total: int) -> str:
    here = [id for id in cited if id not in lesson.cited_elsewhere]
    if not here:
        return counted(total, "trial") if total else "-"
    return " ".join(here) + (f" and {total - len(here)} more" if total > len(here) else "")


def _error(error: SeenError) -> str:
    who = f"{error.source} '{error.name}'" if error.name else error.source
    return f"{who}: {error.text or 'it printed nothing'}"


def _errors(title: str, errors: Sequence[SeenError]) -> list[RenderableType]:
    lines = [
        unbroken(("    " if at else "  ") + line)
        for error in errors
        for at, line in enumerate(safe_lines(_error(error)))
    ]
    return [cell(title, "bold"), *lines] if lines else []


def _patch(lesson: Lesson) -> list[RenderableType]:
    """A patch that is kept begins with its notes."""
    lines = safe_lines(lesson.patch) if lesson.patch else lesson.patch_notes
    return [cell("Patch", "bold"), *(unbroken(f"  {line}") for line in lines)] if lines else []


def _hints(lesson: Lesson) -> list[str]:
    hints = [] if lesson.imported else [TIMELINE]
    if lesson.patch and lesson.kind == "helps" and not lesson.contradicted:
        folder = f" {shlex.quote(f'--directory={lesson.patch_folder}')}" if lesson.patch_folder else ""
        command = f"hardknock-chaos lessons {lesson.lesson_id} --patch | git apply{folder}"
        hints.append(f"To apply it, in the repository's top folder: {command}")
    return hints
