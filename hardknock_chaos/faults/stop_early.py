"""Replies in which a model stops before it has finished."""

from functools import partial
from typing import Literal

from hardknock_chaos.faults.base import Fault, FaultContext, Target, Unsaid
from hardknock_chaos.faults.effects import Reshape
from hardknock_chaos.history import Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import RequestInfo
from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.protocols.models.parts import StopReason, drop_from, last_of

_DETAILS = {
    "length": "the reply stopped half way, at the token limit",
    "refusal": "the model refused",
    "content_filter": "a content filter stopped the reply",
    "failed": "the reply ended as failed",
}


class StopEarly(Fault):
    """A model's reply is a well-formed 200, streamed or not, that says it ended early, in
    [the provider's own shape](protocols.md#replies-that-stop-early). The whole reply is billed."""

    sort_order = 15

    kind: Literal["stop_early"] = "stop_early"
    reason: StopReason = "length"
    """`length` cuts the last text, or the last tool call's arguments, half way. `refusal` replaces the reply.
    `content_filter` and `failed` leave half of the text, and no tool call."""

    def objection(self, target: Target) -> str | None:
        return super().objection(target) or target.lack_of_a_model("stop_early")

    @property
    def can_strike_each_step(self) -> bool:
        return False  # An agent that asks the model to go on takes a new step, which would be struck again.

    def matches(self, asked: RequestInfo | Requested) -> bool:
        return asked.tools_offered is not None and super().matches(asked)

    def strike(self, call: Call, context: FaultContext) -> Reshape | None:
        if not isinstance(call.dialect, ModelDialect):
            return None
        code = "max_tokens" if self.reason == "length" else "no_answer"
        return Reshape(_DETAILS[self.reason], partial(self._stop, call.dialect), code)

    def _stop(self, dialect: ModelDialect, documents: list[JsonObject]) -> bool:
        parts = dialect.parts(documents)
        last = last_of(parts, "text", "call")
        if self.reason != "length":
            drop_from(parts, *(("text", "call") if self.reason == "refusal" else ("call",)))
        if cut := last_of(parts, "text", "call"):
            cut.cut_in_half()
        dialect.stop_for(self.reason, documents, was_calling=bool(last and last.kind == "call"))
        return True

    def unexercised_hint(self) -> str:
        return self._hint_that_no_reply("was a model's whole answer")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return {
            "refusal": "refusals",
            "content_filter": "replies stopped by a content filter",
            "failed": "replies that end as failed",
        }.get(unsaid.pop("reason", ""), "replies cut off at the token limit")
