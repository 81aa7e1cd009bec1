"""The `lessons` command."""

from pathlib import Path
from typing import Any

import click

from hardknock_chaos.cli.output import json_option, print_as, print_bytes, print_json, tell
from hardknock_chaos.common.units import counted
from hardknock_chaos.errors import UsageError

_SEARCHED = {"claim", "condition", "hypothesis", "errors", "errors_with_fix", "patch", "settings", "task"}
_RANKED_BY = {"kind", "stale", "contradicted"}


@click.command("lessons")
@click.argument("id", required=False, metavar="[ID | export FILE | import FILE]")
@click.argument("rest", nargs=-1, type=click.Path(readable=False), metavar="")
@click.option("--search", "query", metavar="WORDS", help="Find those for an error or a problem, best first.")
@click.option("--patch", is_flag=True, help="Print only the lesson's patch, for `git apply`.")
@json_option
def command(id: str | None, rest: tuple[str, ...], query: str | None, patch: bool, as_json: bool) -> None:
    """List, search or share what runs have taught, or show one lesson.

    `export FILE` adds the lessons to a JSON file, and `import FILE` merges such a file into the evidence."""
    if query is not None and not patch:
        _search(" ".join([query, *filter(None, [id, *rest])]), as_json)
    elif id in ("export", "import"):
        if len(rest) != 1 or patch:
            fix = f"Type `hardknock-chaos lessons {id} lessons.json`."
            raise UsageError(f"`lessons {id}` takes one file, and no option but --json", fix)
        (_export if id == "export" else _import)(Path(rest[0]), as_json)
    elif rest or query is not None or (patch and id is None):
        fix = "Give one id, as in `lessons l-3f9a1c2e --patch`, or find one with `lessons --search WORDS`."
        raise UsageError("this shows one lesson, by its id", fix)
    elif id is None:
        _search("", as_json)
    else:
        _show(id, patch, as_json)


def _search(query: str, as_json: bool) -> None:
    from hardknock_chaos.evidence.search import search
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.lessons import found_blocks, lessons_blocks

    lessons = read_evidence(lambda evidence: evidence.known_lessons())
    if not query.strip():
        print_as(as_json, lessons, lessons_blocks)
        return
    entries: list[dict[str, Any]] = [
        each.model_dump(include=_SEARCHED | _RANKED_BY)
        | {"agent": each.scope.agent, "trials_for": each.trials_for, "lesson": each}
        for each in lessons
    ]
    found = [each["lesson"] for each in search(entries, query)]
    print_as(as_json, found, lambda some: found_blocks(some, len(lessons)))


def _show(id: str, patch: bool, as_json: bool) -> None:
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.lessons import lesson_blocks

    lesson = read_evidence(lambda evidence: evidence.load_lesson(id))
    if not patch:
        print_as(as_json, lesson, lesson_blocks)
    elif lesson.patch is None:
        why = (
            " ".join(lesson.patch_notes) or f"`hardknock-chaos lessons {lesson.lesson_id}` shows what it has."
        )
        raise UsageError(f"{lesson.lesson_id} has no patch", why)
    elif as_json:
        print_json(lesson.model_dump(include={"patch", "patch_notes", "patch_folder"}))
    else:
        print_bytes(lesson.patch.encode(errors="surrogateescape"))
        tell("\n".join(lesson.patch_notes))


def _export(file: Path, as_json: bool) -> None:
    from hardknock_chaos.evidence.files.lesson_exports import write_lessons
    from hardknock_chaos.evidence.store import read_evidence

    lessons = read_evidence(lambda evidence: evidence.known_lessons())
    in_file = write_lessons(file, lessons)
    if as_json:
        print_json({"file": str(file), "exported": len(lessons), "lessons": in_file})
    else:
        kept = f", and kept {in_file - len(lessons)} more that it had" if in_file > len(lessons) else ""
        tell(f"Exported {counted(len(lessons), 'lesson')} to {file}{kept}.")


def _import(file: Path, as_json: bool) -> None:
    import trio

    from hardknock_chaos.evidence.files.lesson_exports import read_lessons
    from hardknock_chaos.evidence.store import open_evidence

    lessons = read_lessons(file)

    async def merge() -> tuple[int, int]:
        async with open_evidence() as evidence:
            before = {each.lesson_id: each for each in await evidence.known_lessons()}
            await evidence.import_lessons(lessons)
            after = {each.lesson_id: each for each in await evidence.known_lessons()}
        ids = [each.lesson_id for each in lessons]
        return sum(id not in before for id in ids), sum(before.get(id) == after[id] for id in ids)

    new, unchanged = trio.run(merge)
    counts = {"new": new, "updated": len(lessons) - new - unchanged, "unchanged": unchanged}
    if as_json:
        print_json({"file": str(file), **counts})
    else:
        tally = ", ".join(f"{count} {what}" for what, count in counts.items())
        tell(f"Read {counted(len(lessons), 'lesson')} from {file}: {tally}.")
