"""Which recorded reply a request gets, and how a request that gets none differs from the recording."""

import json
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from os.path import commonprefix
from typing import Any

from hardknock_chaos.history import Fired, History, Replied
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.token_replies import is_a_grant
from hardknock_chaos.recordings import details, selectors
from hardknock_chaos.recordings.recording import RecordedRequest, Recording, Reply
from hardknock_chaos.redaction.redactor import REDACTED

_CANNOT_TELL = (
    f"cannot be compared with the recording, in which version 0.1.0 wrote {REDACTED} for a passed value. "
    "That may have been any model or prompt, so the request counts as changed"
)
_BEFORE, _SHOWN = 20, 70
_ABSENT = object()


@dataclass
class _Entry:
    recorded: RecordedRequest
    reply: Reply
    request: int | None = None
    """The number of the latest request that got this reply."""


class Playback:
    """Plays one recording. Equal requests get their replies in turn, and a lost reply is given again."""

    def __init__(self, recording: Recording, data_ids: Container[str] = ()) -> None:
        """`data_ids` are the hashes of the UUIDs that the agent can have read, and so has not made up."""
        self._data_ids = data_ids
        self._recording = recording
        self._entries = [_Entry(each.request, each.reply) for each in recording.exchanges]
        self._group_by_key()

    def redact_anew(self, redact: Callable[[RecordedRequest], RecordedRequest]) -> None:
        """Redacts again the requests that 0.1.0 recorded, when fewer values counted as secrets."""
        for entry in self._entries:
            if entry.recorded.selectors is None:
                entry.recorded = redact(entry.recorded)
        self._group_by_key()

    def spell_out(self, asked: RecordedRequest) -> None:
        """Fills in this request's values for their labels, in recorded requests that differ by no more."""
        text = asked.text
        for entry in self._entries:
            if entry.recorded.key != asked.key and details.spells_out(text, entry.recorded.text):
                entry.recorded = entry.recorded.model_copy(
                    update={"target": asked.target, "body": asked.body}
                )
        self._group_by_key()

    def _group_by_key(self) -> None:
        self._queues: dict[str, list[_Entry]] = {}
        for entry in self._entries:
            self._queues.setdefault(entry.recorded.key, []).append(entry)

    def take(self, asked: RecordedRequest, call: Call, history: History) -> Reply | None:
        queue = [entry for entry, differs in self._compared(asked) if not differs]
        struck = {fired.request for fired in history.of(Fired) if fired.request is not None}
        arrived = {
            reply.request: reply.ending == "whole" and reply.source == "recording"
            for reply in history.of(Replied)
        }
        played = [(entry, entry.request) for entry in queue if entry.request is not None]
        spoiled = [entry for entry, request in played if not arrived.get(request, request not in struck)]
        unplayed = [entry for entry in queue if entry.request is None]
        # An agent may discard a late reply, and may shake hands or log in as often as it likes.
        is_routine = call.info.housekeeping or is_a_grant(call.request)
        again = [entry for entry, request in played[-1:] if request in struck or is_routine]
        for entry in (*spoiled, *unplayed, *again):
            entry.request = call.id
            return entry.reply
        return None

    def _compared(self, asked: RecordedRequest) -> list[tuple[_Entry, str | None]]:
        queue = self._queues.get(asked.key, [])
        alike = [entry.recorded for entry in queue]
        return [(entry, self._conflict(asked, entry.recorded, alike)) for entry in queue]

    def _conflict(
        self, asked: RecordedRequest, recorded: RecordedRequest, alike: list[RecordedRequest]
    ) -> str | None:
        hidden = details.hidden_values(asked, recorded)
        if recorded.selectors is None:
            if any(ours != REDACTED and ours not in self._labels for ours, _ in hidden):
                return _CANNOT_TELL
        elif differs := selectors.conflict(asked.selectors or {}, recorded.selectors):
            return differs
        elif changed := [(ours, theirs) for ours, theirs in hidden if theirs != REDACTED]:
            return "has another hidden value than the recording: {} in place of {}".format(*changed[0])
        return details.conflict(asked, recorded, alike, self._data_ids)

    @cached_property
    def _labels(self) -> set[str]:
        """The labels of the hidden values that the recording is known to have been made with."""
        return details.labels_in(ascii(self._recording.as_data()))

    def explain(self, asked: RecordedRequest) -> str:
        for entry, differs in self._compared(asked):
            if differs and entry.request is None:
                return f"{asked.method} {asked.target} {differs}"
        unused = [entry.recorded for entry in self._entries if entry.request is None]
        older = (each.key for each in unused if each.selectors is None and each.key != asked.key)
        if any(details.fits(asked.key, key) for key in older):
            return f"{asked.method} {asked.target} {_CANNOT_TELL}"
        used = [entry.recorded for entry in self._entries if entry.request is not None]
        return _difference(asked, unused, used)


def _difference(
    asked: RecordedRequest, unused: Sequence[RecordedRequest], used: Sequence[RecordedRequest]
) -> str:
    """`unused` is in the recording's order, and is preferred: it is what should have come next."""
    what = f"{asked.method} {asked.target}"
    if times := sum(each.key == asked.key for each in [*unused, *used]):
        return f"{what} was sent more often than the {times} recorded"
    for pool in (unused, used):
        if alike := [each for each in pool if (each.method, each.target) == (asked.method, asked.target)]:
            nearest = min((list(_differences(asked.body, each.body, "")) for each in alike), key=len)
            where, ours, theirs = nearest[0]
            more = f" (and {len(nearest) - 1} more)" if len(nearest) > 1 else ""
            return f"{what} differs at {where.lstrip('.') or 'its body'}: {_contrast(ours, theirs)}{more}"
    expected = f", whose next request is {unused[0].method} {unused[0].target}" if unused else ""
    return f"{what} is not in the recording{expected}"


def _differences(ours: Any, theirs: Any, where: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _differences(ours.get(key, _ABSENT), theirs.get(key, _ABSENT), f"{where}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list):
        for index, (mine, other) in enumerate(zip_longest(ours, theirs, fillvalue=_ABSENT)):
            yield from _differences(mine, other, f"{where}[{index}]")
    elif _written(ours) != _written(theirs):
        yield where, ours, theirs


def _written(value: Any) -> str:
    return "nothing" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def _contrast(ours: Any, theirs: Any) -> str:
    texts = [_written(ours), _written(theirs)]
    shared = len(commonprefix(texts))  # noqa: RUF071
    start = max(0, shared - _BEFORE) if max(map(len, texts)) > _SHOWN else 0
    sent, recorded = (_excerpt(text, start) for text in texts)
    return f"it has {sent} where the recording has {recorded}"


def _excerpt(text: str, start: int) -> str:
    end = start + _SHOWN
    return f"{'...' if start else ''}{text[start:end]}{'...' if len(text) > end else ''}"
