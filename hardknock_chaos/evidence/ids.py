"""Resolves an id as the user typed it: any unique prefix will do, with or without its letter."""

import shlex
from collections.abc import Sequence

from hardknock_chaos.errors import UsageError

LAST = "last"
RUN, TRIAL, REFLEX, LESSON = "r-", "t-", "x-", "l-"
_NOUNS = {RUN: "run", TRIAL: "trial", REFLEX: "reflex", LESSON: "lesson"}
_MAX_LISTED = 6


def prefix_for(typed: str, kind: str) -> str | None:
    """How an id of this kind must start to be what was typed; None if it cannot be."""
    text = typed.strip().lower()
    if not text or not text.isascii():
        return None
    return text if text.startswith(kind) else kind + text


def the_only(typed: str, matches: Sequence[str], kinds: Sequence[str], where: str, fix: str = "") -> str:
    """`fix` is for an id that is not there, if `where` is not the evidence."""
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(matches[:_MAX_LISTED]) + (", ..." if len(matches) > _MAX_LISTED else "")
        raise UsageError(f"'{typed}' is the start of several ids: {listed}", "Type more of it.")
    *others, final = (_NOUNS[kind] for kind in kinds)
    nouns = f"{', '.join(others)} or {final}" if others else final
    listing = {REFLEX: "reflex list", LESSON: "lessons"}.get(kinds[0], "runs")
    text = typed.strip().lower()
    kind = RUN if text == LAST else text[:2]
    if kind in _NOUNS and kind not in kinds and not fix:
        what = "stands for the newest run" if text == LAST else f"is the id of a {_NOUNS[kind]}"
        show = shlex.join(["hardknock-chaos", "lessons" if kind == LESSON else "show", text])
        where_from = {
            (RUN, TRIAL): f"`{show} --trials` lists the run's trials.",
            (TRIAL, RUN): f"`{show}` names the trial's run, and `{LAST}` stands for the newest.",
        }.get((kind, kinds[0]), f"`hardknock-chaos {listing}` lists them, and `{show}` shows this one.")
        raise UsageError(
            f"'{typed}' {what}, and this command takes a {nouns}",
            f"Give an id like {kinds[0]}3f9a1c2e. {where_from}",
        )
    elsewhere = " If you have only the report, add --from FOLDER." if TRIAL in kinds else ""
    fix = fix or (
        f"`hardknock-chaos {listing}` lists what is stored. Evidence stays in the folder where the run was "
        f"started, unless HARDKNOCK_CHAOS_HOME is set.{elsewhere}"
    )
    raise UsageError(f"there is no {nouns} '{typed}' in {where}", fix)
