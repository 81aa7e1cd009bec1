"""`hardknock-chaos lessons`"""

import click

from hardknock_chaos.cli.output import json_option, print_blocks, print_json


@click.command("lessons")
@click.argument("id", required=False)
@json_option
def command(id: str | None, as_json: bool) -> None:
    """List what the stored runs have taught, or show one lesson with its trials."""
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.terminal.learned import lesson_blocks, lessons_blocks

    if id is None:
        lessons = read_evidence(lambda evidence: evidence.lessons())
        print_json([each.model_dump() for each in lessons]) if as_json else print_blocks(
            lessons_blocks(lessons)
        )
    else:
        lesson = read_evidence(lambda evidence: evidence.load_lesson(id))
        print_json(lesson.model_dump()) if as_json else print_blocks(lesson_blocks(lesson))
