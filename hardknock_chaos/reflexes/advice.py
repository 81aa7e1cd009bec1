"""Changes that only the agent can make."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from hardknock_chaos.history import Exchange, Fired, History
from hardknock_chaos.protocols.mcp import TOOL_ERROR
from hardknock_chaos.reflexes.base import ReflexResources, Strategy
from hardknock_chaos.reflexes.hold_stream import broke_mid_stream
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps

_CHANGES = {
    "QUOTA_SPENT": (
        "stop at a spent quota: waiting cannot help",
        "more quota for {service}{or_fallback}, or an agent that stops and says why",
    ),
    "REQUEST_REJECTED": (
        "change a request that is rejected for good: resending cannot help",
        "the agent to change its request to {service}, or to stop and say why",
    ),
    "CONTEXT_TOO_LONG": (
        "shorten a prompt that is too long: resending cannot help",
        "the agent to trim or summarise its conversation when {service} says that it is too long",
    ),
    "MODEL_GONE": (
        "turn to another model when one is retired: resending cannot help",
        "the agent to ask another model when {service} says that the first does not exist",
    ),
    "CORRUPT_REPLY": (
        "check a reply before using it",
        "the agent to validate the body of each successful reply from {service}, and ask again if it is bad",
    ),
    "REPLY_STOPPED_EARLY": (
        "check why a reply ended",
        "the agent to read why each reply from {service} ended, and to ask again or stop if it was early",
    ),
    "BAD_TOOL_CALL": (
        "check a tool call before running it",
        "the agent to check each call's name and arguments, and to tell {service} of a bad one",
    ),
    "STREAM_INCOMPLETE": (
        "check that a stream is complete",
        "the agent to ask {service} again when a stream ends or stalls before its last event",
    ),
    "TOOL_FAILED": (
        "handle a tool's error",
        "the agent to notice an error result from {service}, and to retry, take another way or stop",
    ),
    "TOOL_MISSING": (
        "do without a tool that is gone",
        "the agent to notice a missing tool of {service}, and to take another way or stop",
    ),
    "WORKSPACE_CHANGED": (
        "notice changes to the workspace",
        "the agent to read a file again before it writes it, and to check its work before it ends",
    ),
}
_BY_CODE: dict[str | None, str] = {
    "bad_body": "CORRUPT_REPLY",
    **dict.fromkeys(("max_tokens", "no_answer"), "REPLY_STOPPED_EARLY"),
    **dict.fromkeys(("bad_arguments", "unknown_tool"), "BAD_TOOL_CALL"),
}


def _trigger(last: Exchange) -> str | None:
    reply = last.reply
    if reply is None or any(fault.tools for fault in last.faults):
        return None
    if reply.permanent:
        codes = {fault.code for fault in last.faults}
        if reply.status == 413 or "context_length" in codes:
            return "CONTEXT_TOO_LONG"
        if "model_not_found" in codes:
            return "MODEL_GONE"
        return "QUOTA_SPENT" if reply.status in (402, 429) else "REQUEST_REJECTED"
    if trigger := next((_BY_CODE[fault.code] for fault in last.faults if fault.code in _BY_CODE), None):
        return trigger
    if broke_mid_stream(last) and last.request.protocol == "http":
        return "STREAM_INCOMPLETE"
    return "TOOL_FAILED" if reply.error == TOOL_ERROR else None


class Advice(Strategy):
    """Advice on a failure that nothing in the gateway can mend. It is proposed, and never applied."""

    sort_order = 9

    algorithm: Literal["change_the_agent"] = "change_the_agent"
    trouble: str

    @classmethod
    def symptoms(cls, history: History) -> Iterator[Symptom]:
        for attempts in unresolved_steps(history):
            if trigger := _trigger(attempts[-1]):
                yield symptom_of(attempts, trigger)
        for each in history.exchanges():
            if each.request.protocol != "mcp" and any(fault.tools for fault in each.faults):
                yield Symptom(each.request.service, "TOOL_MISSING")
        if any(fault.kind == "drift" for fault in history.of(Fired)):
            yield Symptom(None, "WORKSPACE_CHANGED")

    @classmethod
    def fit(cls, symptoms: Sequence[Symptom]) -> Self:
        return cls(trouble=symptoms[0].trigger)

    def summary(self) -> str:
        return _CHANGES[self.trouble][0]

    def needs(self, resources: ReflexResources, symptoms: Sequence[Symptom]) -> str:
        or_fallback = "" if resources.has_fallback else ", another service in its `fallback`"
        return _CHANGES[self.trouble][1].format(service=resources.service, or_fallback=or_fallback)
