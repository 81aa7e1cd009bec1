"""A run as JUnit XML, which is red exactly when the exit code is not 0."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from hardknock_chaos.reports.model import blocks
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.phrases import replay_command, show_command, tone_of
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.results import RunResult

Mark = Literal["failure", "error", "skipped"]
_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_DECISIVE_MARKS: dict[str, Mark] = {"bad": "failure", "unknown": "error"}
_MAX_TASKS = 50
_NOT_XML = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class _Case:
    name: str
    message: str
    mark: Mark | None = None
    trial: str | None = None
    more: Sequence[str] = ()
    """Further lines of output."""


def to_junit(result: RunResult, summary: blocks.Summary) -> str:
    suites: dict[str, list[_Case]] = {
        "baseline": [],
        "against": [],
        "requirements": [],
        "run": [],
        "results": [],
    }
    why = (block for each in summary.sections if each.id == "why" for block in each.blocks)
    lines = (line for block in why if isinstance(block, blocks.Lines) for line in block.items)
    changes = [f"Changed: {said}"] if (said := "; ".join(line.text for line in lines)) else []
    for section in summary.sections:
        suites[section.id if section.decides else "results"] += _cases(section, changes)
    is_red = any(case.mark in ("failure", "error") for cases in suites.values() for case in cases)
    suites["run"].append(_soundness(result, summary, is_red))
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
    del root.attrib["skipped"]  # The schema of Jenkins's xUnit plugin allows it only on a suite.
    # Cases share their trials, so all the time goes to the case of the run itself.
    for element in (*root, *root.iter("testcase")):
        element.set("time", "0.000")
    of_the_run = root[[name for name, cases in suites.items() if cases].index("run")]
    for element in (root, of_the_run, of_the_run[-1]):
        element.set("time", f"{(result.duration_ms or 0) / 1000:.3f}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cases(section: blocks.Section, changes: Sequence[str]) -> Iterator[_Case]:
    """Only a section that decides the exit code can be red. Elsewhere a failure is a result."""
    for block in section.blocks:
        if isinstance(block, blocks.Statements):
            for each in (each for each in block.items if each.case):
                why, tasks = [each.why] if each.why else [], list(_task_lines(each))
                if section.decides:
                    mark = _DECISIVE_MARKS.get(tone_of(each.outcome))
                    parts = [f"{each.outcome}: {each.text}", *why, *(changes if mark == "failure" else ())]
                    yield _Case(each.case, ". ".join(parts), mark, each.trial, tasks)
                else:
                    mark = "skipped" if each.outcome == "unknown" else None
                    yield _Case(each.case, each.text, mark, each.trial, [*why, *tasks])
        elif isinstance(block, blocks.Table):
            for row in (row for row in block.rows if row.case):
                yield _Case(row.case, f"{block.header[1].lower()} {row.cells[1]}", trial=row.trial)


def _task_lines(statement: blocks.Statement) -> Iterator[str]:
    yield from (f"{each} -> {replay_command(each.trial)}" for each in statement.tasks[:_MAX_TASKS])
    if rest := statement.tasks[_MAX_TASKS:]:
        yield f"And {len(rest):,} more: see report.html."


def _soundness(result: RunResult, summary: blocks.Summary, is_red: bool) -> _Case:
    """The case for the run itself. Its output has the answer, and all that is no test case of its own."""
    name = "the run gives a sound answer"
    answer = summary.answer
    said: list[object] = [summary.status, answer.decision, answer.headline, *answer.support, *summary.caveats]
    for block in (block for section in summary.sections for block in section.blocks):
        if isinstance(block, blocks.TestedFix):
            said.append(f"{block.standing}: {block.title}. {block.reason}")
        elif isinstance(block, blocks.ProblemList):
            said += (f"{it.number}. {it.title}, in {it.count}. {it.cause}" for it in block.items)
        elif isinstance(block, blocks.Statements):
            for each in (each for each in block.items if not each.case):
                names = ", ".join(filter(None, [each.agent, each.subject]))
                said += [f"{each.outcome}: {names}: {each.text}", *_task_lines(each)]
        elif isinstance(block, blocks.CodeChange):
            said += block.as_lines()
        elif isinstance(block, blocks.Lines):
            said += (f"{each.label}: {each.text} {each.command or ''}".rstrip() for each in block.items)
    more = [str(each) for each in [*said, *summary.scope] if each]
    reasons = [caveat.text for caveat in summary.caveats if caveat.unsound]
    is_explained = result.exit_code in (1, 3) and is_red and not reasons
    if result.exit_code == 0 or is_explained:
        return _Case(name, f"{summary.facts}.", more=more)
    ending = summary.status or f"The run ended with exit code {result.exit_code}."
    return _Case(name, " ".join(reasons) or ending, "error", more=more)


def _element(case: _Case, suite: str) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=suite, name=_text(case.name))
    commands = [show_command(case.trial), replay_command(case.trial)] if case.trial else []
    if case.mark:
        body = ElementTree.SubElement(element, case.mark, message=_text(case.message))
    else:
        body = ElementTree.SubElement(element, "system-out")
    body.text = "\n".join(map(_text, [case.message, *case.more, *commands]))
    return element


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", from_report(one_line(text)))
