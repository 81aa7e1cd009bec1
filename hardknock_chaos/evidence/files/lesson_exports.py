"""Reads and writes the files of `lessons export`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hardknock_chaos.analysis.lessons.sharing import NOT_SHARED, joined, with_imported
from hardknock_chaos.common.files import obstacle_to_writing_in, replacing
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.versioned import VersionedJson
from hardknock_chaos.results import Lesson, Record
from hardknock_chaos.results.lessons import MAX_ERROR, MAX_PATCH, MAX_TEXT

FORMAT = 1
_MARK = "hardknock-chaos lessons"
_MAX_BYTES = 200 * 2**20
_MAX_COUNT = 10**9
_MAX_DEPTH = 100


class _Export(Record):
    lessons: list[Lesson]


def read_lessons(path: Path) -> list[Lesson]:
    fix = "Give a file that `hardknock-chaos lessons export FILE` wrote."
    return VersionedJson("lessons export", FORMAT, _MAX_BYTES, _build, fix).read(path)


def _build(document: dict[str, Any]) -> list[Lesson]:
    if document.get("export") != _MARK:
        raise ValueError(f'it lacks "export": "{_MARK}"')
    json.dumps(document, allow_nan=False)
    lessons = _Export.model_validate(document).lessons
    for at, lesson in enumerate(lessons):
        if flaw := _flaw(lesson):
            raise ValueError(f"lessons.{at}: {flaw}")
    return joined(lessons)


def _flaw(lesson: Lesson) -> str | None:
    errors = [part for each in (*lesson.errors, *lesson.errors_with_fix) for part in (each.name, each.text)]
    bounded: dict[str, tuple[Sequence[str | None], int]] = {
        "patch": ([lesson.patch], MAX_PATCH),
        "hypothesis": ([lesson.hypothesis], MAX_TEXT),
        "settings": (lesson.settings, MAX_TEXT),
        "errors": (errors, MAX_ERROR),
    }
    for key, (texts, most) in bounded.items():
        if any(len(text or "") > most for text in texts):
            return f"a text in {key} is longer than {most} characters"
    if not re.fullmatch(r"l-[0-9a-f]{10}", lesson.lesson_id):
        return "lesson_id is not the id of a lesson"
    if not all(0 <= count <= _MAX_COUNT for counts in lesson.uncited.values() for count in counts):
        return "uncited has an impossible count"
    if not all(isinstance(fault.get("kind"), str) for fault in lesson.faults):
        return "a fault has no kind"
    if _depth(lesson.faults) > _MAX_DEPTH:
        return "faults is nested too deeply"
    if re.search("[\ud800-\udc7f\udd00-\udfff]", lesson.patch or ""):
        return "patch has a character that stands for no byte"
    return None


def _depth(value: object) -> int:
    parts = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, parts), default=0) if isinstance(parts, list) else 0


def write_lessons(path: Path, lessons: Sequence[Lesson]) -> int:
    """Adds the lessons to the export that is there, if any, and returns how many the file then has."""
    try:
        if obstacle := obstacle_to_writing_in(path.parent):
            raise UsageError(f"the lessons cannot go to {path}: {obstacle}", "Name another file.")
        whole = joined(with_imported(lessons, _already_in(path)))
        rows = [each.model_dump(exclude=NOT_SHARED) for each in whole]
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as stream:
            stream.write(json.dumps({"export": _MARK, "format": FORMAT, "lessons": rows}, indent=2) + "\n")
    except (OSError, RuntimeError) as error:  # the latter for a loop of links
        reason = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"cannot write {path}: {reason}", "Name a file that you can write.") from error
    return len(whole)


def _already_in(path: Path) -> list[Lesson]:
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a file", "Name a file, such as lessons.json.")
    try:
        return read_lessons(path) if path.exists() and path.stat().st_size else []
    except UsageError as error:
        fix = "It was left as it is. Name another file, or delete this one."
        raise UsageError(f"export will not overwrite {path}: {error.cause}", fix) from error
