"""HTTP errors."""

import html
import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hardknock_chaos.faults.base import FaultContext, Target, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.faults.erring import ErringFault
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Cause, ErrorSpec, is_transient, phrase
from hardknock_chaos.protocols.messages import Response

# What RFC 9110 and the providers' SDKs treat as worth sending again, or as mended by a new credential.
_PASSING = {401, 408, 409, 425, 429}
_CAUSES: dict[str, Cause] = {"context_length": "context_length", "model_not_found": "model_not_found"}
_USUAL_STATUS = {"context_length": 400, "model_not_found": 404}


class HttpError(ErringFault):
    """Answers with an error in the service's place."""

    sort_order = 5

    kind: Literal["http_error"] = "http_error"
    status: Annotated[int, Field(ge=400, le=599), Harsher.NEVER] | None = None
    """500 by default, 400 with `body: context_length`, and 404 with `body: model_not_found`."""
    body: Literal["provider", "html", "empty", "context_length", "model_not_found"] = "provider"
    """The provider's own error, a proxy's HTML page, nothing, or the provider's "prompt too long" or
    "no such model"."""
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

    @model_validator(mode="after")
    def _has_room_for_its_words(self) -> Self:
        if self.code and self.body in ("html", "empty"):
            raise ValueError(f"`body: {self.body}` has no place for a `code`\nRemove one of the two.")
        if self.message and self.body == "empty":
            raise ValueError("`body: empty` has no place for a `message`\nRemove one of the two.")
        return self

    def objection(self, target: Target) -> str | None:
        if self.body == "model_not_found" and target.protocol == "mcp":
            return "an MCP server is asked for no model"
        return super().objection(target)

    @property
    def calls_for_waiting(self) -> bool:
        return self.body not in _CAUSES and is_transient(self.status or 500)

    def strike(self, call: Call, context: FaultContext) -> Respond:
        cause = _CAUSES.get(self.body)
        status = self.status_of({"status": self.status, "body": self.body})
        title = f"{status} {phrase(status)}"
        if self.body == "html":
            said = f"<p>{html.escape(self.message)}</p>" if self.message else ""
            page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1>{said}</body></html>\n"
            response = Response(status, (("content-type", "text/html"),), page.encode(errors="replace"))
        elif self.body == "empty":
            response = Response(status)
        else:
            spec = ErrorSpec(status, cause or "other", None, context.nonce, self.message, self.code)
            response = call.dialect.error(call.request, spec)
        if cause == "context_length":
            title = f"{status}, context too long"
        elif cause:
            title = f"{status}, no model {call.info.model or 'of that name'}"
        return Respond(
            title,
            response.with_headers(tuple(self.headers.items())),
            permanent=cause is not None or (status < 500 and status not in _PASSING),
            code=cause,
        )

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        status = HttpError.status_of(unsaid)
        unsaid.pop("status", None)
        return f"{status}s"

    @staticmethod
    def status_of(settings: Unsaid) -> int:
        return settings.get("status") or _USUAL_STATUS.get(settings.get("body", ""), 500)
