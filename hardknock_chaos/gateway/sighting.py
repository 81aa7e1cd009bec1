"""Reads what the wire shows of a reply. A head's `source` and `permanent` are not on the wire."""

import re
from dataclasses import replace
from typing import Literal

from hardknock_chaos.gateway.sink import Head
from hardknock_chaos.gateway.witness import retry_after_ms
from hardknock_chaos.history import refuses_credential
from hardknock_chaos.protocols import mcp
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Reading
from hardknock_chaos.protocols.messages import JsonObject, dig
from hardknock_chaos.reflexes.sight import Sight

_SPENT = re.compile(r"quota[ _]exceeded|insufficient_quota", re.IGNORECASE)


def sight_of(
    call: Call,
    ending: Literal["whole", "cut", "lost", "silent"],
    head: Head | None,
    reading: Reading,
    document: JsonObject,
) -> Sight:
    """`document` is the body, or the last event."""
    on_stdio = call.request.method == mcp.STDIO
    if head is None:
        return Sight(ending, on_stdio=on_stdio)
    status = None if on_stdio else head.status
    is_model = call.dialect.marks_its_ending and call.dialect.name != "mcp"
    # A model's limit per minute may speak of quota too, so there only its dialect can tell.
    is_spent = not is_model and bool(_SPENT.search(str(document.get("error"))))
    is_success = (status or 200) < 300
    sight = Sight(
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
    return _with_mcp_error(sight, call, document) if call.dialect.name == "mcp" and is_success else sight


def _with_mcp_error(sight: Sight, call: Call, document: JsonObject) -> Sight:
    if sight.error is None:
        return sight
    if mcp.says_unknown_tool(document, call.facts.tool):
        return replace(sight, missing_tool=call.facts.tool, permanent=True)
    if refusal := mcp.relayed_refusal(document, call.request):
        return replace(sight, status=429, retry_after_ms=int(refusal[1]) * 1000 if refusal[1] else None)
    return replace(sight, internal_error=dig(document, "error", "code") == mcp.INTERNAL_ERROR)
