"""HTTP errors."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec, is_transient, phrase
from hardknock_chaos.protocols.messages import Response

# What RFC 9110 and the providers' SDKs treat as worth sending again, or as mended by a new credential.
_PASSING = {401, 408, 409, 425, 429}


class HttpError(Fault):
    """Answers with an error in the service's place."""

    sort_order = 5

    kind: Literal["http_error"] = "http_error"
    status: Annotated[int, Field(ge=400, le=599), Harsher.NEVER] | None = None
    """500 by default, or 400 with `body: context_length`."""
    body: Literal["provider", "html", "empty", "context_length"] = "provider"
    """The provider's own error, a proxy's HTML page, nothing, or the provider's "prompt too long"."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Further response headers."""

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or re.search(r"[^ -~]", value):
                raise ValueError(f"{name!r}: {value!r} is not an HTTP header\nUse one line of plain ASCII.")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"the header {name} follows from the body\nRemove it.")
        return {name: value.strip() for name, value in headers.items()}

    @property
    def calls_for_waiting(self) -> bool:
        return self.body != "context_length" and is_transient(self.status or 500)

    def strike(self, call: Call, context: FaultContext) -> Respond:
        too_long = self.body == "context_length"
        status = self.status_of({"status": self.status, "body": self.body})
        title = f"{status} {phrase(status)}"
        if self.body == "html":
            page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>\n"
            response = Response(status, (("content-type", "text/html"),), page.encode())
        elif self.body == "empty":
            response = Response(status)
        else:
            spec = ErrorSpec(status, "context_length" if too_long else "other", nonce=context.nonce)
            response = call.dialect.error(call.request, spec)
        return Respond(
            f"{status}, context too long" if too_long else title,
            response.with_headers(tuple(self.headers.items())),
            permanent=too_long or (status < 500 and status not in _PASSING),
            code="context_length" if too_long else None,
        )

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        status = HttpError.status_of(unsaid)
        unsaid.pop("status", None)
        return f"{status}s"

    @staticmethod
    def status_of(settings: Unsaid) -> int:
        return settings.get("status") or (400 if settings.get("body") == "context_length" else 500)
