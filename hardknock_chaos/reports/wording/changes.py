"""Words for what changed between two runs, and for what got worse or better."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from hardknock_chaos.analysis.listings import EVERY_FILE, is_folder
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording.envelopes import fixed_text
from hardknock_chaos.reports.wording.text import clipped
from hardknock_chaos.results import Envelope, Levels
from hardknock_chaos.results.base import on_a_recording
from hardknock_chaos.results.changes import ChangedInput, Changes, CommitRange, ListedCommit, ScenarioChange

_SHORT_ID = 7
_SHORT_VALUE = 40
_LONGEST_PART = 60
_LONGEST_SUBJECT = 72
_CONTEXT = 2
_HOW = {"changed": "changed", "added": "new in this run", "removed": "not in this run"}
"""A file or a profile that one run did not use may still exist."""


def change_text(change: ChangedInput) -> str:
    name, was, now = change.name, change.before, change.after
    if change.kind == "file" and is_folder(name):
        name = "other files" if name == EVERY_FILE else f"files in {name}"
    if was is not None and now is not None:
        return f"{name}: {_differing_part(was, now)}"
    if (value := now if was is None else was) is not None:
        shown = clipped(_flat(value), _LONGEST_PART)
        return f"{name}: not set -> {shown}" if was is None else f"{name}: {shown} -> not set"
    return f"{name} ({_HOW[change.how]})"


def _flat(text: str) -> str:
    return " ".join(text.split()) or '""'


def _differing_part(before: str, after: str) -> str:
    """Both values, or of long ones the first place at which they differ, with a few words around it."""
    if before.split() == after.split():
        return "only its spaces or line breaks differ"
    if max(len(before), len(after)) <= _SHORT_VALUE:
        return f"{_flat(before)} -> {_flat(after)}"
    old, new = before.split(), after.split()
    first, *others = SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    was, now = " ".join(old[first[0][1] : first[-1][2]]), " ".join(new[first[0][3] : first[-1][4]])
    # One word may be longer than a line, as a URL is.
    same = next(
        (at for at, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), min(len(was), len(now))
    )
    skipped = max(0, same - _LONGEST_PART // 2)

    def excerpt(text: str, has_more: bool) -> str:
        shown = text[skipped : skipped + _LONGEST_PART]
        is_cut = has_more or len(text) > skipped + _LONGEST_PART
        return f"{'...' if skipped or first[0][1] else ''}{_flat(shown)}{'...' if is_cut else ''}"

    said = f"{excerpt(was, first[-1][2] < len(old))} -> {excerpt(now, first[-1][4] < len(new))}"
    return f"{said} (and {counted(len(others), 'more place')})" if others else said


def commit_text(commit: ListedCommit) -> str:
    return f"{commit.id[:_SHORT_ID]} {clipped(commit.subject, _LONGEST_SUBJECT)}"


def history_text(commits: CommitRange) -> str | None:
    """Why no commit is listed, or what the list leaves unsaid."""
    span = " to ".join(each[:_SHORT_ID] for each in (commits.before, commits.after) if each)
    if commits.gap == "shallow":
        return "not known in a shallow clone: give actions/checkout `fetch-depth: 0`"
    if commits.gap:
        return f"not known: this repository lacks part of {span}"
    if commits.behind:
        return f"from {span}, which lacks {counted(commits.behind, 'commit')} of the earlier one"
    return "counted from the commit that last edited the baseline" if commits.from_baseline_file else None


def uncommitted_text(paths: Sequence[str]) -> str:
    return f"not committed: {a_few_of(paths)}"


def limits_of(changes: Changes) -> Iterator[str]:
    """What the list of changes cannot say."""
    is_vague = any(it.before is None and it.after is None and it.kind == "value" for it in changes.items)
    if changes.lacks_inputs and (is_vague or any(it.name.startswith("the files of") for it in changes.items)):
        yield "Only hashes were kept of the earlier values and files. A new baseline or run keeps them."
    if changes.files_may_be_older:
        yield "The files are those that differ in git. The earlier run may have had some of these edits."


def levels_text(profile: str | None, levels: Levels, envelopes: Sequence[Envelope]) -> str:
    own = (it for it in envelopes if it.profile == profile and levels.keys() <= it.axes.keys())
    if levels and (envelope := next(own, None)):
        return fixed_text(envelope, levels)
    return ", ".join(f"{name} {level:g}" for name, level in levels.items())


def move_text(move: ScenarioChange, other_levels: Sequence[str]) -> str:
    def fared(counts: tuple[int, int] | None, has_held: bool) -> str:
        return f"{counts[0]}/{counts[1]} passed" if counts else "it held" if has_held else "it broke"

    is_worse = move.direction == "worse"
    said = f"{fared(move.before, is_worse)} then, {fared(move.after, not is_worse)} now"
    doubt = "more than chance" if move.is_beyond_chance else "may be chance"
    also = f"; also at {a_few_of(other_levels)}" if other_levels else ""
    return f"{said}{on_a_recording(move.basis)} ({doubt}){also}"
