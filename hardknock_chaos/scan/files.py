"""The two files that a scan leaves: the campaign and its cassette."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from hardknock_chaos.common.files import obstacle_to_writing_in, replacing
from hardknock_chaos.errors import NoSoundAnswer, UsageError
from hardknock_chaos.history import History
from hardknock_chaos.scan.design import design
from hardknock_chaos.scan.draft import Draft
from hardknock_chaos.scheduler.variables import remember_variables


def cassette_beside(file: Path) -> Path:
    return file.with_name(f"{file.stem}.cassette.json")


def require_room_for(file: Path) -> None:
    cassette = cassette_beside(file)
    if taken := next(filter(os.path.lexists, (file, cassette)), None):
        fix = "Move it away, or name another campaign with --file."
        if file.is_file() and cassette.is_file():
            fix = (
                f"To try it again for free: hardknock-chaos run {shlex.quote(str(file))}\n"
                f"  To record again, delete it and {cassette}, or name another campaign with --file."
            )
        raise UsageError(f"{taken} already exists, and scan overwrites nothing", fix)
    if obstacle := obstacle_to_writing_in(file.parent):
        raise UsageError(f"{file} cannot be written: {obstacle}", "Name another with --file.")


def write_campaign(draft: Draft, history: History) -> None:
    """The file is first written as soon as there is a recording, so that an interrupted scan leaves one."""
    campaign = draft.load()
    designed = replace(draft, experiment=design(campaign, history))
    with replacing(draft.file) as stream:
        stream.write(designed.text())
    remember_variables(campaign)


def ended(draft: Draft, cause: str, fix: str) -> NoSoundAnswer:
    """The error for a scan that cannot go on."""
    return NoSoundAnswer(cause, f"{fix}\n  {where_kept(draft)}" if draft.cassette else fix)


def where_kept(draft: Draft) -> str:
    file, cassette = (os.path.relpath(each) for each in (draft.file, draft.cassette or ""))
    return (
        f"The recording is kept in {cassette}, and `hardknock-chaos run {shlex.quote(file)}` replays it for "
        "free. To record again, delete both files."
    )
