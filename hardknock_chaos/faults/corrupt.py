"""Replies with a bad body."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hardknock_chaos.common.settings import Size
from hardknock_chaos.common.units import exact_size
from hardknock_chaos.faults import bad_replies, oversize
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Effect, Garble, ReplaceBody, Reshape, Rewrite
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec, RequestInfo
from hardknock_chaos.protocols.messages import encode_json
from hardknock_chaos.protocols.models.base import ModelDialect

_DEFAULT_SIZE, _MAX_SIZE = 2**20, 16 * 2**20


class Corrupt(Fault):
    """The service does the work, and its successful reply arrives well framed with a bad body."""

    sort_order = 9
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["corrupt"] = "corrupt"
    how: Literal[
        "empty",
        "invalid_json",
        "drop_field",
        "error_in_200",
        "duplicate_call",
        "bad_arguments",
        "unknown_tool",
        "oversize",
    ] = "invalid_json"
    """No body, JSON that stops half way (in a stream, its first event), a missing field, or the provider's
    error in place of the reply. `invalid_json` and `drop_field` leave a body over 64 MB untouched.
    The next three change a model's last tool call, and `at` counts only the replies that have one: the call
    comes twice with one id; its arguments are broken JSON or, where the protocol has only objects, of the
    wrong types; or it names a tool that was not offered. `oversize` adds prose after the text of an
    MCP result, which then ends as it did before, or of a model's reply. Other JSON, and a text that is
    JSON, gets it in a new field, `additional_log`.
    A model's reply with no text, or with a JSON list, is left alone. MCP's
    `structuredContent` grows only where it repeats the text."""
    field: str | None = None
    """For `drop_field`: a dotted path such as `choices.0.message`. A list with no index means every item."""
    size: Annotated[Size, Field(ge=1, le=_MAX_SIZE), Harsher.WHEN_MORE] = _DEFAULT_SIZE
    """For `oversize`: how much prose is added, up to 16MB."""

    @model_validator(mode="after")
    def _field_goes_with_drop_field(self) -> Self:
        if self.how == "drop_field" and not self.field:
            raise ValueError("drop_field needs to know which field\nAdd one, like `field: choices`.")
        if self.how != "drop_field" and self.field is not None:
            raise ValueError("`field` goes only with drop_field\nAdd `how: drop_field`, or remove `field`.")
        if self.how != "oversize" and "size" in self.model_fields_set:
            raise ValueError("`size` goes only with oversize\nAdd `how: oversize`, or remove `size`.")
        return self

    def objection(self, target: Target) -> str | None:
        if target.form == "stdio" and self.how == "empty":
            return "an empty reply on stdio is no reply at all, which is what stall does"
        return super().objection(target) or (
            target.lack_of_a_model(self.how) if self.strikes_tool_calls else None
        )

    @property
    def strikes_tool_calls(self) -> bool:
        return self.how in ("duplicate_call", "bad_arguments", "unknown_tool")

    @property
    def can_strike_each_step(self) -> bool:
        # An agent that tells the model of its bad call takes a new step, which would be struck again.
        return self.how not in ("bad_arguments", "unknown_tool") and super().can_strike_each_step

    def matches(self, asked: RequestInfo | Requested) -> bool:
        return (asked.tools_offered is not None or not self.strikes_tool_calls) and super().matches(asked)

    def strike(self, call: Call, context: FaultContext) -> Effect | None:
        request, dialect = call.request, call.dialect
        if self.how == "oversize":
            return self._oversize(call)
        if self.strikes_tool_calls:
            return self._bad_call(dialect, call.info) if isinstance(dialect, ModelDialect) else None
        if self.how == "empty":
            return ReplaceBody("the reply was emptied", body=b"", event=b"")
        if self.how == "invalid_json":
            return Garble("the reply is not valid JSON", _first_half, once=True)
        if self.how == "drop_field":
            return Garble(f"the reply lacks {self.field}", self._without_field)
        if dialect.name == "mcp":
            error = mcp.rpc_error(request, mcp.INTERNAL_ERROR, "Internal error")
        else:
            error = dialect.error(request, ErrorSpec(500, nonce=context.nonce))
        return ReplaceBody(
            "an error came as a success", error.body, dialect.error_event(request, context.nonce)
        )

    def _bad_call(self, dialect: ModelDialect, asked: RequestInfo) -> Reshape:
        if self.how == "duplicate_call":
            return Reshape(
                "the tool call came twice, with one id", partial(bad_replies.duplicate_call, dialect)
            )
        if self.how == "bad_arguments":
            flaw = "of the wrong types" if dialect.has_json_arguments else "not valid JSON"
            change = partial(bad_replies.bad_arguments, dialect)
            return Reshape(f"the tool call's arguments are {flaw}", change, self.how)
        change = partial(bad_replies.unknown_tool, dialect, asked.tools_offered or [])
        return Reshape("the model called a tool that was not offered", change, self.how)

    def _oversize(self, call: Call) -> Effect:
        detail = f"the reply was enlarged by {exact_size(self.size)}"
        if call.info.generates and isinstance(call.dialect, ModelDialect):
            return Reshape(detail, partial(oversize.with_a_long_text, call.dialect, self.size))
        return Rewrite(detail, partial(oversize.enlarged, self.size), once=True)

    def _without_field(self, document: Any) -> bytes | None:
        return encode_json(document) if _drop(document, (self.field or "").split(".")) else None

    def unexercised_hint(self) -> str:
        needed = {"drop_field": f"had the field {self.field}", "invalid_json": "was a success in JSON"}
        needed["oversize"] = "was a model's text, or another service's success with a JSON object"
        if self.strikes_tool_calls:
            return self._hint_that_no_reply("was a model's call of a tool")
        return self._hint_that_no_reply(needed.get(self.how, "was a success with a body"))

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return {
            "empty": "empty replies",
            "drop_field": f"replies that lack {unsaid.pop('field', 'a field')}",
            "error_in_200": "errors sent as successes",
            "duplicate_call": "tool calls that come twice with one id",
            "bad_arguments": "tool calls with bad arguments",
            "unknown_tool": "calls of a tool that does not exist",
            "oversize": f"replies with {unsaid.pop('size', exact_size(_DEFAULT_SIZE))} of added text",
        }.get(unsaid.pop("how", ""), "replies in broken JSON")


def _first_half(document: Any) -> bytes:
    whole = encode_json(document)
    return whole[: len(whole) // 2]


def _drop(value: Any, path: list[str]) -> bool:
    """Delete the field at this path, and say whether there was one."""
    key: Any = path[0]
    if isinstance(value, list):
        if not key.isdecimal():
            return sum(_drop(item, path) for item in value) > 0
        if (key := int(key)) >= len(value):
            return False
    elif not isinstance(value, dict) or key not in value:
        return False
    if path[1:]:
        return _drop(value[key], path[1:])
    del value[key]
    return True
