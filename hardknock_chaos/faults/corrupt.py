"""Replies with a bad body."""

from typing import Any, Literal, Self

from pydantic import model_validator

from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import Effect, Garble, ReplaceBody
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.messages import encode_json


class Corrupt(Fault):
    """The service does the work, and its successful reply arrives well framed with a bad body."""

    sort_order = 9
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["corrupt"] = "corrupt"
    how: Literal["empty", "invalid_json", "drop_field", "error_in_200"] = "invalid_json"
    """No body, JSON that stops half way (in a stream, its first event), a missing field, or the provider's
    error in place of the reply. `invalid_json` and `drop_field` leave a body over 64 MB untouched."""
    field: str | None = None
    """For `drop_field`: a dotted path such as `choices.0.message`. A list with no index means every item."""

    @model_validator(mode="after")
    def _field_goes_with_drop_field(self) -> Self:
        if self.how == "drop_field" and not self.field:
            raise ValueError("drop_field needs to know which field\nAdd one, like `field: choices`.")
        if self.how != "drop_field" and self.field is not None:
            raise ValueError("`field` goes only with drop_field\nAdd `how: drop_field`, or remove `field`.")
        return self

    def objection(self, target: Target) -> str | None:
        if target.form == "stdio" and self.how == "empty":
            return "an empty reply on stdio is no reply at all, which is what stall does"
        return super().objection(target)

    def strike(self, call: Call, context: FaultContext) -> Effect:
        request, dialect = call.request, call.dialect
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

    def _without_field(self, document: Any) -> bytes | None:
        return encode_json(document) if _drop(document, (self.field or "").split(".")) else None

    def unexercised_hint(self) -> str:
        needed = {"drop_field": f"had the field {self.field}", "invalid_json": "was a success in JSON"}
        return self._hint_that_no_reply(needed.get(self.how, "was a success with a body"))

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return {
            "empty": "empty replies",
            "drop_field": f"replies that lack {unsaid.pop('field', 'a field')}",
            "error_in_200": "errors sent as successes",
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
