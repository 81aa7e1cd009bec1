"""Sentences with code in them. Wording puts backticks around code, and this marks it for the renderers."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple, TypeVar

from hardknock_chaos.results import RunResult

T = TypeVar("T")
_CODE = re.compile(r"(?<![\w`])`([^`\s](?:[^`]*[^`\s])?)`(?![\w`])")
_VERBATIM = ("code", "command", "case")
"""The fields of blocks that hold no sentence."""


class Span(NamedTuple):
    """A part of a sentence."""

    text: str
    is_code: bool


class Prose(str):
    """A sentence with code in it. As a string it has backticks around the code."""

    spans: list[Span]


def spans_of(text: str) -> list[Span]:
    return text.spans if isinstance(text, Prose) else [Span(text, False)]


def verbatim(text: str) -> str:
    """A text of the user's, or a part of one, whose backticks mark no code."""
    prose = Prose(text)
    prose.spans = [Span(text, False)]
    return prose


def marker(result: RunResult) -> Callable[[str], str]:
    """A function that makes `Prose` of a sentence with code in it. What users wrote is never code."""
    quoted = {found[0] for text in _users_texts(result) if text for found in _CODE.finditer(text)}
    return lambda text: _prose(text, quoted) if "`" in text else text


def with_code_marked(blocks: T, result: RunResult) -> T:
    """The same blocks, in which each sentence with code is `Prose`."""
    mark = marker(result)

    def marked(value: Any) -> Any:
        if isinstance(value, str):
            return mark(value)
        if isinstance(value, list | tuple):
            return type(value)(map(marked, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = (each.name for each in fields(value) if each.name not in _VERBATIM)
            return replace(value, **{name: marked(getattr(value, name)) for name in names})
        return value

    found: T = marked(blocks)
    return found


def _prose(text: str, quoted: Collection[str]) -> str:
    if isinstance(text, Prose):
        return text
    spans, end = [], 0
    for found in _CODE.finditer(text):
        if found[0] not in quoted:
            spans += [Span(text[end : found.start()], False), Span(found[1], True)]
            end = found.end()
    if not spans:
        return text
    prose = Prose(text)
    prose.spans = [*spans, Span(text[end:], False)]
    return prose


def _users_texts(result: RunResult) -> Iterator[str | None]:
    yield from (result.campaign, *result.wrote, *result.picked_tasks)
    for contract in result.contracts:
        yield from (contract.task, contract.decision, contract.cohort, *contract.checks)
    for envelope in result.envelopes:
        yield from (envelope.agent, envelope.profile)
    for candidate in result.candidates:
        yield from (candidate.name, candidate.hypothesis)
    for trial in result.trials:
        yield from (trial.agent, trial.task, trial.profile, trial.mutant, trial.last_words)
        if check := trial.failed_check:
            yield from (check.name, check.message)
