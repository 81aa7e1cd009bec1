"""The errors that a lesson answers, read from the histories of its failing trials."""

import re
from collections.abc import Iterable, Iterator

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.history import Checked, History, Printed, Replied, Requested
from hardknock_chaos.results import Lesson, RunResult, Trial
from hardknock_chaos.results.lessons import MAX_ERROR, SeenError
from hardknock_chaos.verdicts.crashes import crash_in

_MAX_OF_A_SOURCE = 3
_LAST_LINES = 5
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def trials_to_read(lesson: Lesson, results: Iterable[RunResult]) -> dict[str, list[str]]:
    """For each of its fields of errors, the trials whose failures belong there."""
    if lesson.kind in ("holds", "breaks", "finding", "interaction"):
        return {"errors": [] if lesson.kind == "holds" else lesson.evidence_for}
    records = (
        record
        for result in results
        for fixes in (result.reflexes, result.candidates)
        for fix in fixes
        for record in fix.comparisons
    )
    cited = lesson.cited
    pairs = [pair for record in records for pair in record.pairs if pair.treated in cited]
    return {
        "errors": [pair.untreated for pair in pairs if pair.untreated],
        "errors_with_fix": [*lesson.evidence_for, *lesson.evidence_against],
    }


def errors_of(failures: Iterable[tuple[Trial, History]]) -> list[SeenError]:
    """A few errors from each source. Those that differ only in numbers and ids count as one."""
    distinct: dict[tuple[str, ...], SeenError] = {}
    for trial, history in failures:
        for source, name, text in _said(trial, history):
            error = SeenError.model_validate({"source": source, "name": _cut(name), "text": _cut(text)})
            shape = error.text if source == "service" else re.sub(r"\b\w*\d\w*", "0", error.text)
            distinct.setdefault((source, name, shape), error)
    by_source = grouped(distinct.values(), lambda each: each.source)
    return [error for errors in by_source.values() for error in errors[:_MAX_OF_A_SOURCE]]


def _said(trial: Trial, history: History) -> Iterator[tuple[str, str, str]]:
    printed = {
        stream: [line.text for line in history.of(Printed) if line.stream == stream]
        for stream in ("stderr", "stdout")
    }
    stderr, stdout = map("\n".join, printed.values())
    crash = crash_in(stderr, trial.exit_code or 0, stdout=stdout)
    last = printed["stderr"] or (printed["stdout"] if trial.exit_code else [])
    if said := crash.error if crash else "\n".join(last[-_LAST_LINES:]).strip():
        yield "agent", "", said
    rejections = [check for check in history.of(Checked) if check.outcome == "rejected"]
    for check in rejections:
        yield "check", check.name, check.difference or check.output
    if not rejections and not (said and trial.exit_code):
        yield "verdict", "", trial.reason
    services = {each.request: each.service for each in history.of(Requested)}
    for reply in reversed(list(history.of(Replied))):
        status = str(reply.status) if (reply.status or 0) >= 400 else ""
        if status or reply.error:
            yield "service", services.get(reply.request, ""), f"{status} {reply.error or ''}"


def _cut(text: str) -> str:
    """A long output keeps both ends: a compiler's error comes first, and a test runner's last."""
    text, gap = _COLOUR.sub("", text).strip(), "\n[...]\n"
    head = MAX_ERROR // 3
    return text if len(text) <= MAX_ERROR else text[:head] + gap + text[head + len(gap) - MAX_ERROR :]
