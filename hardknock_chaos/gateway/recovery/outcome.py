"""Reads what the wire shows of a reply. A head's `source` and `permanent` are not on the wire."""

import re
from dataclasses import replace
from typing import Literal

from hardknock_chaos.gateway.core.sink import Head
from hardknock_chaos.gateway.pipeline.observer import retry_after_ms
from hardknock_chaos.history import refuses_credential
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject, dig
from hardknock_chaos.reflexes.outcome import AttemptOutcome

_SPENT = re.compile(r"quota[ _]exceeded|insufficient_quota", re.IGNORECASE)


def outcome_of(
    call: Call,
    ending: Literal["whole", "cut", "lost", "silent"],
    head: Head | None,
    reading: ReplyInfo,
    document: JsonObject,
) -> AttemptOutcome:
    """`document` is the body, or the last event."""
    on_stdio = call.request.method == mcp.STDIO
    if head is None:
        return AttemptOutcome(ending, on_stdio=on_stdio)
    status = None if on_stdio else head.status
    is_model = call.dialect.marks_its_ending and call.dialect.name != "mcp"
    # A model's limit per minute may speak of quota too, so there only its dialect can tell.
    is_spent = not is_model and bool(_SPENT.search(str(document.get("error"))))
    is_success = (status or 200) < 300
    outcome = AttemptOutcome(
        ending,
        status,
        reading.error,
        permanent=reading.permanent or is_spent,
        retry_after_ms=None if on_stdio else retry_after_ms(head),
        is_stream=head.is_stream and is_success,
        on_stdio=on_stdio,
        internal_error=is_model and is_success and reading.error is not None,
        credential_refused=refuses_credential(status, reading.error),
        session_gone=status == 404 and call.session is not None,
    )
    return _with_mcp_error(outcome, call, document) if call.dialect.name == "mcp" and is_success else outcome


def _with_mcp_error(outcome: AttemptOutcome, call: Call, document: JsonObject) -> AttemptOutcome:
    if outcome.error is None:
        return outcome
    if mcp.says_unknown_tool(document, call.facts.tool):
        return replace(outcome, missing_tool=call.facts.tool, permanent=True)
    if refusal := mcp.relayed_refusal(document, call.request):
        return replace(outcome, status=429, retry_after_ms=int(refusal[1]) * 1000 if refusal[1] else None)
    return replace(outcome, internal_error=dig(document, "error", "code") == mcp.INTERNAL_ERROR)
