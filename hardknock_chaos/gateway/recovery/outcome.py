"""A reply as a reflex sees it: only what the wire shows, and so not a head's `source` or `permanent`."""

import re
from typing import Literal

from hardknock_chaos.gateway.core.sink import Head
from hardknock_chaos.history import refuses_credential
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorDiagnosis, ReplyInfo
from hardknock_chaos.protocols.messages import JsonObject
from hardknock_chaos.reflexes.outcome import AttemptOutcome

_SPENT = re.compile(r"quota[ _]exceeded|insufficient_quota", re.IGNORECASE)


def outcome_of(
    call: Call,
    ending: Literal["whole", "cut", "lost", "silent"],
    head: Head | None,
    info: ReplyInfo,
    document: JsonObject,
) -> AttemptOutcome:
    """The outcome of one attempt. `document` is the reply's body, or its last event."""
    on_stdio = call.request.method == mcp.STDIO
    if head is None:
        return AttemptOutcome(ending, on_stdio=on_stdio)
    status = None if on_stdio else head.status
    # A model's limit per minute may speak of quota too, so there only its dialect can tell.
    is_spent = not call.dialect.is_model and bool(_SPENT.search(str(document.get("error"))))
    is_success = (status or 200) < 300
    diagnosis = ErrorDiagnosis()
    if is_success and info.error is not None:
        diagnosis = call.dialect.diagnose(call.request, document)
    return AttemptOutcome(
        ending,
        diagnosis.relayed_status or status,
        info.error,
        permanent=info.permanent or is_spent or diagnosis.missing_tool is not None,
        retry_after_ms=diagnosis.retry_after_ms if on_stdio else head.retry_after_ms(),
        is_stream=head.is_stream and is_success,
        on_stdio=on_stdio,
        internal_error=diagnosis.is_internal,
        credential_refused=refuses_credential(status, info.error),
        session_gone=status == 404 and call.session is not None,
        missing_tool=diagnosis.missing_tool,
    )
