"""A run as JUnit XML, which is red exactly when the exit code is not 0."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from hardknock_chaos.reports.model.gate import condition_text, gate_change_text, screened_text
from hardknock_chaos.reports.model.summary import notice
from hardknock_chaos.reports.model.view import Summary
from hardknock_chaos.reports.wording.phrases import replay_command, show_command
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.results import RunResult

Mark = Literal["failure", "error", "skipped"]
_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_MARKS: dict[str, Mark] = {
    "missed": "failure",
    "regressed": "failure",
    "undecided": "error",
    "unknown": "error",
}
_NOT_XML = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class JUnitCase:
    name: str
    """The same from run to run, so that CI can follow it."""
    message: str
    mark: Mark | None = None
    trial: str | None = None


def to_junit(result: RunResult, summary: Summary) -> str:
    suites = {"baseline": list(_gate(result)), "requirements": list(_requirements(summary))}
    is_red = any(case.mark in ("failure", "error") for cases in suites.values() for case in cases)
    suites |= {"run": [_soundness(result, summary, is_red)], "results": list(_results(result, summary))}
    root = ElementTree.Element("testsuites", name=_text(result.campaign))
    for name, cases in suites.items():
        if cases:
            suite = ElementTree.SubElement(root, "testsuite", name=_text(f"{result.campaign}.{name}"))
            suite.set("timestamp", result.started_at[:19])
            suite.extend(_element(case, suite.attrib["name"]) for case in cases)
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for mark, attribute in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{mark}"))))
    root.set("time", f"{(result.duration_ms or 0) / 1000:.3f}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _gate(result: RunResult) -> Iterator[JUnitCase]:
    if result.gate is None:
        return
    changes = "; ".join(map(gate_change_text, result.gate.changed_pins))
    for each in result.gate.conditions:
        message = f"{each.outcome}: {screened_text(each)}"
        if changes and each.outcome == "regressed":
            message += f". Changed since the baseline: {changes}"
        yield JUnitCase(condition_text(each.condition), message, _MARKS.get(each.outcome), each.example)


def _requirements(summary: Summary) -> Iterator[JUnitCase]:
    for each in summary.requirements:
        message = f"{each.outcome}: {each.what}"
        yield JUnitCase(f"{each.agent}: {each.profile}", message, _MARKS.get(each.outcome), each.trial)


def _soundness(result: RunResult, summary: Summary, is_red: bool) -> JUnitCase:
    name = "the run gives a sound answer"
    reasons = [notice(caveat).text for caveat in result.caveats if caveat.unsound]
    is_explained = result.exit_code in (1, 3) and is_red and not reasons
    if result.exit_code == 0 or is_explained:
        gate = [summary.gate.headline] if summary.gate else []
        return JUnitCase(
            name, " ".join([f"{summary.facts}.", *gate, *(caveat.text for caveat in summary.caveats)])
        )
    ending = summary.status or f"The run ended with exit code {result.exit_code}."
    return JUnitCase(name, " ".join(reasons) or ending, "error")


def _results(result: RunResult, summary: Summary) -> Iterator[JUnitCase]:
    """Failures found while mapping are results, so none of these is red."""
    for board in summary.boards:
        for score in board.scores:
            name = ": ".join(filter(None, ("scorecard", board.task, score.who)))
            yield JUnitCase(name, f"accepted {score.results[0]}", trial=score.example)
    for row in summary.rows:
        yield JUnitCase(
            f"envelope: {row.agent}: {row.place}",
            row.headline + (f". {row.failure.what}" if row.failure else ""),
            "skipped" if row.outcome == "unknown" else None,
            row.failure.trial if row.failure else None,
        )
    for each in summary.interactions:
        yield JUnitCase(f"interaction: {each.agent}: {each.profile}", each.what, trial=each.trial)


def _element(case: JUnitCase, suite: str) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=suite, name=_text(case.name))
    commands = [show_command(case.trial), replay_command(case.trial)] if case.trial else []
    if case.mark:
        body = ElementTree.SubElement(element, case.mark, message=_text(case.message))
    else:
        body = ElementTree.SubElement(element, "system-out")
    body.text = "\n".join(map(_text, [case.message, *commands]))
    return element


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", one_line(text))
