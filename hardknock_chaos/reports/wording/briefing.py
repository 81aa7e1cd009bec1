"""Lessons as Markdown for an agent to read.

An agent obeys what it reads, so no stored sentence is copied: each line is made of fixed words, numbers, and
names that are cut down to one harmless word.
"""

import re
from collections.abc import Sequence
from typing import Any

from hardknock_chaos.reports.wording.task_sets import has_a_name
from hardknock_chaos.results import Lesson, Reflex

MAX_LESSONS = 20
_CLAIMS = {
    "harms": "the fix {} does harm",
    "helps": "the fix {} helps",
    "interaction": "it fails when these come together",
    "breaks": "it fails",
    "finding": "it shows {}",
    "no_gain": "the fix {} gains little",
    "holds": "it copes at the steps that were tried, which may not be all",
}
_QUANTITY = re.compile(r"(\d[\d.]{0,11}(ms|s|m|h|%)?){1,3}", re.ASCII)


def briefing(lessons: Sequence[Lesson], reflexes: Sequence[Reflex]) -> list[str]:
    algorithms = {each.reflex_id: str(each.strategy.get("algorithm")) for each in reflexes}
    current = [each for each in lessons if not each.stale and not each.contradicted]
    current.sort(key=lambda each: list(_CLAIMS).index(each.kind))
    lines = [
        _line(each, algorithms.get(each.about or "", each.about or "")) for each in current[:MAX_LESSONS]
    ]
    if (more := len(current) - MAX_LESSONS) > 0:
        lines.append(f"- And {more} more: `hardknock-chaos lessons`.")
    return [
        "## Lessons from fault trials",
        "",
        "Measured by hardknock-chaos. `hardknock-chaos reflex export --markdown FILE` rewrites this block.",
        "",
        *(lines or ["There are no current lessons."]),
    ]


def _line(lesson: Lesson, about: str) -> str:
    condition = " and ".join(map(_fault, lesson.faults)) or "no fault"
    tally = f"{lesson.trials_for} for, {lesson.trials_against} against"
    claim = _CLAIMS[lesson.kind].format(_name(about))
    task = f" on {_name(lesson.task)}" if lesson.task and has_a_name(lesson.task) else ""
    who = _name(lesson.scope.agent) + task
    return f"- {who} under {condition}: {claim} ({tally}; {_name(lesson.lesson_id)})."


def _fault(fault: dict[str, Any]) -> str:
    amounts = [
        f"{key} {value}"
        for key, value in fault.items()
        if key.isidentifier() and _QUANTITY.fullmatch(str(value))
    ]
    where = f" on {_name(fault['service'])}" if fault.get("service") else ""
    return _name(fault.get("kind")) + where + (f" ({', '.join(amounts)})" if amounts else "")


def _name(text: object) -> str:
    word = re.match(r"[\w.-]{0,40}", str(text))
    assert word
    return f"`{word[0]}{'...' * (word[0] != text)}`"
