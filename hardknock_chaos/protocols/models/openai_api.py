"""What OpenAI's two generating endpoints share."""

import re
from abc import ABC
from urllib.parse import unquote, urlsplit

from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, dig, header, json_response
from hardknock_chaos.protocols.models.base import ModelDialect

_INVALID = "invalid_request_error"
_PERMANENT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "usage_limit_reached",
    "context_length_exceeded",
)


def read_error(error: object, info: ReplyInfo) -> None:
    code, kind = dig(error, "code"), dig(error, "type")
    info.error = str(code or kind or "error")
    is_too_long = "maximum context length" in str(dig(error, "message"))  # other servers give it no code
    info.permanent = code in _PERMANENT or kind in _PERMANENT or is_too_long


def error_object(spec: ErrorSpec) -> JsonObject:
    message, kind, code = _wording(spec)
    param = "messages" if spec.cause == "context_length" else None
    return {"message": spec.message or message, "type": kind, "param": param, "code": code}


def _wording(spec: ErrorSpec) -> tuple[str, str, str | None]:
    if spec.cause == "quota":
        message = "You exceeded your current quota, please check your plan and billing details."
        return message, "insufficient_quota", "insufficient_quota"
    if spec.cause == "context_length":
        message = "This model's maximum context length is 128000 tokens. Please reduce the messages' length."
        return message, _INVALID, "context_length_exceeded"
    if spec.status == 429:
        hint = "" if spec.retry_after is None else f" Please try again in {spec.retry_after:g}s."
        return f"Rate limit reached for requests.{hint}", "requests", "rate_limit_exceeded"
    if spec.status == 401:
        return "Incorrect API key provided.", _INVALID, "invalid_api_key"
    if spec.status in (503, 529):
        return "The server is overloaded.", "service_unavailable_error", "server_is_overloaded"
    if spec.status >= 500:
        return "The server had an error while processing your request.", "server_error", None
    return phrase(spec.status), _INVALID, None


def _is_for_azure(request: Request) -> bool:
    return "api-version=" in request.target or header(request.headers, "api-key") is not None


def _azure_error(spec: ErrorSpec) -> JsonObject | None:
    """The errors that Azure gives itself, before a request gets to the model."""
    if spec.cause == "rate":
        hint = "" if spec.retry_after is None else f" Please retry after {spec.retry_after:g} seconds."
        message = f"Requests to this deployment have exceeded the call rate limit of your pricing tier.{hint}"
    elif spec.status == 401:
        message = "Access denied due to invalid subscription key or wrong API endpoint."
    else:
        return None
    return {"code": str(spec.status), "message": spec.message or message}


CREATED = 1_750_000_000


class OpenAIDialect(ModelDialect, ABC):
    """The errors, models and variables of OpenAI's API. Clients classify errors by their wording too."""

    name = "openai"
    key_variables = ("OPENAI_API_KEY",)
    counting_endpoint = "/responses/input_tokens"

    def base_urls(self, url: str) -> dict[str, str]:
        versioned = url if urlsplit(url).path else f"{url}/v1"  # The SDK does not add the version.
        return dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), versioned)

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        headers = [("x-request-id", f"req_{spec.nonce:016x}")]
        if spec.cause == "rate":
            headers.append(("x-ratelimit-remaining-requests", "0"))
            if spec.retry_after is not None:
                headers.append(("x-ratelimit-reset-requests", f"{spec.retry_after:g}s"))
        azures = _azure_error(spec) if _is_for_azure(request) else None
        if azures and spec.retry_after is not None:
            headers.append(("retry-after-ms", f"{spec.retry_after * 1000:.0f}"))
        return json_response(spec.status, {"error": azures or error_object(spec)}, tuple(headers))

    def model(self, request: Request) -> str | None:
        """A request to Azure may name only a deployment."""
        deployment = re.search(r"/openai/deployments/([^/]+)/", request.path)
        return super().model(request) or (unquote(deployment[1]) if deployment else None)

    def token_count(self, tokens: int) -> JsonObject:
        return {"object": "response.input_tokens", "input_tokens": tokens}

    def model_entry(self, name: str) -> JsonObject:
        return {"id": name, "object": "model", "created": CREATED, "owned_by": "system"}

    def model_list(self, name: str) -> JsonObject:
        return {"object": "list", "data": [self.model_entry(name)]}
