"""The checks that are no commands: `contains` and `like_control`."""

import hashlib
import re
from collections import Counter

from hardknock_chaos.campaign.model.tasks import Check, Task
from hardknock_chaos.dojo.worktrees.patch import printable
from hardknock_chaos.dojo.worktrees.patch_text import BINARY, HUNK, name_in, sections_of
from hardknock_chaos.history import Checked, History
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.results import Reference, WorkResult
from hardknock_chaos.verdicts.like_control.decision import decide
from hardknock_chaos.verdicts.like_control.lines import as_shown
from hardknock_chaos.verdicts.like_control.results import result_of

_MAX_FILE_BYTES = 2**20
"""A larger change to a file is known by its hash, as that to a binary file is."""
_FATE = re.compile(rb"^(new|deleted) file |^(rename from .*)", re.MULTILINE)
_BLOB = re.compile(rb"^index \w+\.\.(\w+)", re.MULTILINE)


def contains(check: Check, stdout: bytes) -> Checked:
    output = stdout.decode(errors="replace")
    shown = "\n".join(as_shown(output))
    patterns = (_as_whole_words(text) if check.whole_words else re.escape(text) for text in check.texts)
    if any(re.search(pattern, output) or re.search(pattern, shown) for pattern in patterns):
        return Checked(name=check.name, outcome="accepted")
    return Checked(name=check.name, outcome="rejected", output="The agent's stdout does not have that text.")


def _as_whole_words(text: str) -> str:
    """So that 4 is not found in 42, 0.4 or -4, nor "no" in "know". Many scripts have no spaces, so only
    ASCII letters and digits count as part of a word."""
    before = after = ""
    if text[0].isascii() and text[0].isalnum():
        before = r"(?<![A-Za-z0-9])" + (r"(?<![0-9][.,])(?<!(?<!\w)[-.])" if text[0].isdigit() else "")
    if text[-1].isascii() and text[-1].isalnum():
        after = r"(?![0-9]|,[0-9]{3}|\.0*[1-9])" if text[-1].isdigit() else r"(?![A-Za-z0-9])"
    return before + re.escape(text) + after


def like_control(
    check: Check, task: Task, reference: Reference | None, result: WorkResult, history: History
) -> Checked:
    if reference is None or reference.stable is None:
        output = "There is no stable result to compare with."
        return Checked(name=check.name, outcome="undecided", output=output, cause="no_stable_result")
    is_alone = all(each.like_control for each in task.checks)
    steps = history.steps(history.exchanges())
    decision = decide(reference.recorded, reference.stable, result, steps, is_alone=is_alone)
    return Checked(name=check.name, **decision._asdict())


def result_from(stdout: bytes, patch: bytes, history: History, places: Places) -> WorkResult:
    """A trial's result. All that it is given must be redacted."""
    files = {
        places.mark(printable([name])[0]): _changes(section, places)
        for section in sections_of(patch)
        if (name := name_in(section))
    }
    return result_of(places.mark(stdout.decode(errors="replace")), files, history.steps(history.exchanges()))


def _changes(section: bytes, places: Places) -> list[str]:
    """The net change to a file's lines, which does not depend on how git aligned them."""
    head = re.split(rb"\n@@ |" + BINARY, section, maxsplit=1)[0]
    fate = (
        f"({(found[1] or found[2]).decode(errors='replace')})"
        if (found := _FATE.search(head))
        else "(changed)"
    )
    if fate == "(deleted)":
        return [fate]
    if BINARY in section or len(section) > _MAX_FILE_BYTES:
        blob = found[1].decode() if (found := _BLOB.search(head)) else hashlib.sha256(section).hexdigest()
        return [fate, f"(content {blob})"]
    text = places.mark(b"".join(hunk[4] for hunk in HUNK.finditer(section)).decode(errors="replace"))
    added, removed = (
        Counter(filter(None, (line[1:].rstrip() for line in text.split("\n") if line.startswith(sign))))
        for sign in "+-"
    )
    net = (("-", removed - added), ("+", added - removed))
    return [fate, *(sign + line for sign, counts in net for line in counts.elements())]
