"""Normalising the bodies of requests, each part once for as long as that would give the same result."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, product
from operator import attrgetter
from typing import Any, NamedTuple

from hardknock_chaos.recordings import details
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH, nests_deeper
from hardknock_chaos.recordings.parts import BodyPart, Builder, Parts
from hardknock_chaos.recordings.places import UUID, Places, with_leaves
from hardknock_chaos.recordings.times import NOW, Times, TimeSpan
from hardknock_chaos.redaction.redactor import REDACTED, Redactor, mentions
from hardknock_chaos.redaction.sensitivity import Sensitivity

ANY_UUID = re.compile(rf"(?<![0-9a-f]){UUID}(?![0-9a-f])", re.IGNORECASE)
_A_WORD = re.compile(r"[A-Za-z_]{1,24}")
_MAX_SHORT_TEXT, _MAX_SHORT_TEXTS = 256, 4096
_LEVELS = (Sensitivity.UNSURE, Sensitivity.NAMED)
# Codex numbers each piece of output and names the time zone. mini-swe-agent quotes uname.
_INCIDENTAL = re.compile(
    r"(?<=Chunk ID: )[0-9a-f]+"
    r'|(?<="chunk_id":")[0-9a-f]+'
    r"|(?<=<timezone>)[^<]*(?=</timezone>)"
    r"|(?<=<current_date>)[^<]*(?=</current_date>)"
    r"|(?<=<system_information>)[^<]*(?=</system_information>)"
)
_BEFORE_THE_INCIDENTAL = (
    "Chunk ID: ",
    '"chunk_id":"',
    "<timezone>",
    "<current_date>",
    "<system_information>",
)

# Those tags with anything but a zone, a date or uname in them are part of somebody's prompt.
_OWN_USE_OF_A_TAG = re.compile(
    r"<timezone>(?![\w/+:-]*<)[^<]*|<current_date>(?![\d-]*<)[^<]*"
    r"|<system_information>(?!\s*(?:Linux|Darwin) [^\n<]*\s*<)[^<]*"
)


@dataclass(slots=True)
class _Normalised:
    """A part's normal form, and all that it depends on."""

    value: Any = None
    texts: str = ""
    """What the redactor was shown, and what it made of that."""
    ids: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    """What stands for each of the `ids`."""
    tagged: list[str] = field(default_factory=list)
    expiry: float = math.inf
    is_constant: bool = True
    """It has no ids, tags or future times."""


class Body(NamedTuple):
    """A body, cut into parts."""

    document: Any
    labelled: Sensitivity
    has_a_prompt: bool
    parts: list[BodyPart[_Normalised]]
    build: Builder


class NormalBody(NamedTuple):
    """A normalised body, and what was taken out of it."""

    value: Any
    fresh: dict[str, str]
    """The name of each UUID that the agent has made up."""
    tagged: list[str]


class Bodies:
    """Normalises the bodies of one trial's requests to one service."""

    def __init__(self, redactor: Redactor, given_ids: set[str]) -> None:
        self._redactor = redactor
        self._given_ids = given_ids
        self._kinds = {kind: Parts[_Normalised]() for kind in product(_LEVELS, (False, True))}
        self._changed_secrets = redactor.watch()
        self._plain_words: set[str] = set()
        """Those, such as keys and roles, in which there was nothing to hide or mark."""
        self._without_secrets: set[str] = set()
        """Short texts, such as a path or a model's name, in which none of the present secrets is."""
        self._setting: object = None
        self._latest = -math.inf

    def split(self, document: Any, labelled: Sensitivity, *, has_a_prompt: bool) -> Body:
        parts, build = self._kinds[labelled, has_a_prompt].split(document)
        return Body(document, labelled, has_a_prompt, parts, build)

    def normalised(self, body: Body, places: Places, span: TimeSpan) -> NormalBody:
        """Call it once the redactor has been shown the body's secrets."""
        times, changed = Times(span), self._changed_secrets.copy()
        self._changed_secrets.clear()
        if changed or len(self._without_secrets) > _MAX_SHORT_TEXTS:
            self._without_secrets.clear()
        self._forget_the_outdated(changed, places, span, times)
        if of_several_lines := [each for each in changed if "\n" in each]:
            for parts in self._kinds.values():
                parts.never_cut(of_several_lines)
            body = self.split(body.document, body.labelled, has_a_prompt=body.has_a_prompt)
        fresh: dict[str, str] = {}
        tagged: list[str] = []

        def numbered(id: str) -> str:
            if id in self._given_ids:
                return id
            return f"<hk:{fresh.get(id) or fresh.setdefault(id, f'{details.ID_PREFIX}{len(fresh) + 1}')}>"

        for part in [each for each in body.parts if not (each.result and each.result.is_constant)]:
            old = part.result
            if old is None or span.end >= old.expiry or old.marks != list(map(numbered, old.ids)):
                old = part.result = self._anew(part, body.labelled, places, times, numbered)
            tagged += old.tagged
        return NormalBody(body.build(map(attrgetter("result.value"), body.parts)), fresh, tagged)

    def _all_parts(self) -> Iterator[BodyPart[_Normalised]]:
        return chain(*self._kinds.values())

    def _forget_the_outdated(self, changed: set[str], places: Places, span: TimeSpan, times: Times) -> None:
        setting = (places.values, span.start, times.days)
        if setting != self._setting or span.end < self._latest:
            self._plain_words.clear()
            for part in self._all_parts():
                part.result = None
        elif changed:
            is_affected = mentions(changed)
            if is_affected("\0".join(self._plain_words)):
                self._plain_words.clear()
            if is_affected("\0".join([part.result.texts for part in self._all_parts() if part.result])):
                for part in self._all_parts():
                    if part.result and is_affected(part.result.texts):
                        part.result = None
        self._setting, self._latest = setting, span.end

    def _anew(
        self,
        part: BodyPart[_Normalised],
        labelled: Sensitivity,
        places: Places,
        times: Times,
        numbered: Callable[[str], str],
    ) -> _Normalised:
        result, seen = _Normalised(), list(_leaves(part.value))

        def id_marked(found: re.Match[str]) -> str:
            result.ids.append(found[0])
            result.marks.append(numbered(found[0]))
            return result.marks[-1]

        def plain(leaf: Any) -> Any:
            if not isinstance(leaf, str):
                return NOW if isinstance(leaf, int | float) and times.is_reading(leaf) else leaf
            if leaf in self._plain_words:
                return leaf
            if (text := self.redacted(leaf, labelled)) != leaf or REDACTED[:-1] in leaf:
                seen.extend((details.with_plain_labels(leaf), text))
            if (text := places.mark(text)) == leaf and _A_WORD.fullmatch(leaf):
                self._plain_words.add(leaf)
            if any(each in text for each in _BEFORE_THE_INCIDENTAL):
                result.tagged += map(times.mark, _OWN_USE_OF_A_TAG.findall(text))
                text = _INCIDENTAL.sub("<hk:any>", text)
            return times.mark(ANY_UUID.sub(id_marked, text) if "-" in text else text)

        value = json.loads(
            json.dumps(part.value, sort_keys=True)
        )  # ids are numbered in the order of the keys
        if part.depth == 0:
            value = self.without_named(value, labelled)
        elif part.depth == 1:
            value = self.without_named({part.name: value}, labelled)[part.name]
        else:
            value = self._without_fields({part.name: value}, labelled)[part.name]
        result.value = with_leaves(value, plain)
        result.texts, result.expiry = "\0".join(seen), times.take_expiry()
        result.is_constant = not (result.ids or result.tagged or result.expiry < math.inf)
        return result

    def redacted(self, text: str, labelled: Sensitivity = Sensitivity.NAMED) -> str:
        is_short = len(text) <= _MAX_SHORT_TEXT
        if is_short and text in self._without_secrets and not self._changed_secrets:
            return text
        result = self._redactor.labelled(details.with_plain_labels(text), details.label_for, labelled)
        if is_short and result == text:
            self._without_secrets.add(text)
        return result

    def without_named(self, body: Any, labelled: Sensitivity) -> Any:
        """A model reads what is nested in the body. An `api_key` at the top is for its server."""
        if isinstance(body, dict):
            top = {key: item for key, item in body.items() if not isinstance(item, dict | list)}
            body = body | self._redactor.in_fields(top, None)
        return self._without_fields(body, labelled)

    def _without_fields(self, value: Any, labelled: Sensitivity) -> Any:
        return self._redactor.in_fields(value, details.label_for if labelled == Sensitivity.NAMED else None)


def is_too_deep(body: Body) -> bool:
    for part in [each for each in body.parts if not each.is_checked]:
        if nests_deeper(part.value, MAX_JSON_DEPTH - part.depth):
            return True
        part.is_checked = True
    return False


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
