"""The public interface of plugins: everything that a fault, a reflex, a protocol or a task source needs."""

from hardknock_chaos.campaign.model.fields import ExistingPath
from hardknock_chaos.campaign.model.task_source import SourceRow, TaskSource
from hardknock_chaos.common.settings import Count, Duration, Positive, Share
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import (
    ChangeRequest,
    Cut,
    FallSilent,
    Garble,
    Hold,
    LoseReply,
    ReplaceBody,
    Respond,
    Sever,
)
from hardknock_chaos.history import History
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Dialect, ErrorSpec, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import Request, Response, header, json_response
from hardknock_chaos.reflexes.base import AttemptOutcome, ReflexAction, Strategy
from hardknock_chaos.reflexes.symptoms import Symptom, symptom_of, unresolved_steps

__all__ = [  # noqa: RUF022
    # Faults, the types of their fields, and their effects.
    "Fault", "FaultContext", "Call", "HTTP_FORMS", "Harsher", "Count", "Positive", "Share", "Duration",
    "Respond", "ChangeRequest", "Sever", "LoseReply", "Hold", "Cut", "FallSilent", "Garble", "ReplaceBody",
    # Reflexes.
    "Strategy", "History", "Symptom", "unresolved_steps", "symptom_of", "AttemptOutcome", "ReflexAction",
    # Protocols.
    "Dialect", "Request", "Response", "ErrorSpec", "RequestInfo", "ReplyInfo", "header", "json_response",
    # Task sources.
    "TaskSource", "SourceRow", "ExistingPath", "UsageError",
]  # fmt: skip
