"""Replies that are legal, but unusual."""

import base64
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import AddEvents, AskAndRewrite, Effect, Rewrite, Slice, WriteToStderr
from hardknock_chaos.history import Fired, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import dig, encode_as_utf8, encode_json, parse_json

_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_LATER_PAGES = 4
_FURTHER_PAGE = "the list went on with a further page"
_SPLIT = "the reply came in small pieces, which split a character"
_NOISE_LINE = b"DEBUG " + b"still working on the request; " * 4 + b"\n"
_NOISE_BYTES = 2**20  # more than a pipe, a socket and a client's own buffer hold together


class Quirk(Fault):
    """The service does something legal and unusual, which does a correct client no harm."""

    sort_order = 16
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["quirk"] = "quirk"
    how: Literal["slice", "extra_events", "paged_list", "stderr_noise"] = "slice"
    """`slice` sends the body in pieces that split its events, and its characters of several bytes: put one,
    such as é, in what the checks look at. `extra_events` adds comments, pings and chunks with no choices to a
    stream. `paged_list` gives an MCP list in pages, with one entry at most on the first. `stderr_noise` has a
    stdio server write 1 MB to stderr before it answers."""

    def objection(self, target: Target) -> str | None:
        if target.form not in self.forms:
            return super().objection(target)
        if self.how == "stderr_noise" and target.form != "stdio":
            return "stderr_noise needs a stdio server"
        if self.how == "extra_events" and target.form == "stdio":
            return "extra_events needs a stream of events, and a stdio server has none"
        if self.how == "paged_list" and not target.may_be_mcp:
            return "paged_list needs an MCP server"
        return super().objection(target)

    @property
    def strikes_housekeeping(self) -> bool:
        return self.how == "paged_list" or super().strikes_housekeeping

    @property
    def is_narrowed(self) -> bool:
        return self.how == "paged_list" or super().is_narrowed

    def matches(self, asked: RequestInfo | Requested) -> bool:
        return (self.how != "paged_list" or asked.method in _LISTS) and super().matches(asked)

    def strike(self, call: Call, context: FaultContext) -> Effect:
        if self.how == "slice":
            return Slice("the reply came in small pieces", _SPLIT)
        if self.how == "extra_events":
            return AddEvents("the stream had events that say nothing")
        if self.how == "stderr_noise":
            noise = _NOISE_LINE * math.ceil(_NOISE_BYTES / len(_NOISE_LINE))
            return WriteToStderr("the server wrote 1MB to stderr before it answered", noise)
        own = dig(call.request.json, "params", "cursor")
        return Rewrite("the list came in pages", partial(_page, _LISTS[call.info.method], None, own))

    def follow_up(self, call: Call) -> Effect | None:
        """Each later page is cut from the server's own list, which is asked for again."""
        if self.how != "paged_list" or call.info.method not in _LISTS:
            return None
        if (place := _place_in(dig(call.request.json, "params", "cursor"))) is None:
            return None
        start, own = place
        params = {key: value for key, value in call.request.json["params"].items() if key != "cursor"}
        asked = {**call.request.json, "params": params if own is None else {**params, "cursor": own}}
        page = partial(_page, _LISTS[call.info.method], start, own)
        return AskAndRewrite(_FURTHER_PAGE, page, request=call.request.with_json(asked))

    def untried(self, hits: Sequence[Fired]) -> str | None:
        details = {hit.detail for hit in hits}
        if self.how == "slice" and _SPLIT not in details:
            return "no character was split, as no reply had one of several bytes in plain text"
        if self.how == "paged_list" and _FURTHER_PAGE not in details:
            return "but it never asked for a second page, so it saw one entry of a list at most"
        return None

    def unexercised_hint(self) -> str:
        needed = {
            "slice": "had a body",
            "extra_events": "was a stream",
            "paged_list": "was an MCP list with entries",
        }
        return self._hint_that_no_reply(needed.get(self.how, "came from the server"))

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return {
            "extra_events": "extra events in streams",
            "paged_list": "lists that come in pages",
            "stderr_noise": "a server that writes 1MB to stderr",
        }.get(unsaid.pop("how", ""), "replies sliced into small pieces")


def _page(key: str, start: int | None, own_cursor: object, document: Any) -> bytes | None:
    """One page of the list that the server gave for `own_cursor`. The first has no `start`."""
    entries = dig(document, "result", key)
    if not isinstance(entries, list) or (start is None and not entries):
        return None
    if start is None:
        start, end = 0, min(1, len(entries) - 1)
    else:
        end = start + math.ceil(len(entries) / _LATER_PAGES)
    document["result"][key] = entries[start:end]
    if end < len(entries):
        document["result"]["nextCursor"] = base64.b64encode(encode_json({"_pg": [end, own_cursor]})).decode()
    return encode_as_utf8(document)


def _place_in(cursor: object) -> tuple[int, object] | None:
    """Where a cursor that `_page` made points to. None for any other."""
    try:
        place = dig(parse_json(base64.b64decode(str(cursor), validate=True)), "_pg")
    except ValueError:
        return None
    match place:
        case [int(start), own]:
            return start, own
    return None
