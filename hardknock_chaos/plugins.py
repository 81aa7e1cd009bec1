"""The public interface of plugins: everything that a fault, a reflex or a protocol needs."""

from hardknock_chaos.common.settings import Count, Duration, Positive, Share
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import (
    ChangeRequest,
    Cut,
    FallSilent,
    Garble,
    Hold,
    LoseReply,
    Respond,
    Sever,
)
from hardknock_chaos.history import History
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Dialect, ErrorSpec, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import Request, Response, header, json_response
from hardknock_chaos.reflexes.base import ReflexAction, Strategy, Symptom, symptom_of, unresolved_steps
from hardknock_chaos.reflexes.outcome import AttemptOutcome

__all__ = [
    "HTTP_FORMS",
    "AttemptOutcome",
    "Call",
    "ChangeRequest",
    "Count",
    "Cut",
    "Dialect",
    "Duration",
    "ErrorSpec",
    "FallSilent",
    "Fault",
    "FaultContext",
    "Garble",
    "Harsher",
    "History",
    "Hold",
    "LoseReply",
    "Positive",
    "ReflexAction",
    "ReplyInfo",
    "Request",
    "RequestInfo",
    "Respond",
    "Response",
    "Sever",
    "Share",
    "Strategy",
    "Symptom",
    "header",
    "json_response",
    "symptom_of",
    "unresolved_steps",
]
