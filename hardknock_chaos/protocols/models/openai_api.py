"""What OpenAI's two generating endpoints share."""

import re
from abc import ABC
from urllib.parse import unquote, urlsplit

from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, dig, header, json_response
from hardknock_chaos.protocols.models.base import ModelDialect

_INVALID = "invalid_request_error"
_LIMITS = {"requests": "requests", "tokens": "tokens per min (TPM)", "concurrency": "concurrent requests"}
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


def error_object(spec: ErrorSpec, model: str | None = None) -> JsonObject:
    message, kind, code = _wording(spec, model)
    param = "messages" if spec.cause == "context_length" else None
    return {"message": spec.message or message, "type": kind, "param": param, "code": spec.code or code}


def _wording(spec: ErrorSpec, model: str | None) -> tuple[str, str, str | None]:
    if spec.cause == "quota":
        message = "You exceeded your current quota, please check your plan and billing details."
        return message, "insufficient_quota", "insufficient_quota"
    if spec.cause == "context_length":
        message = "This model's maximum context length is 128000 tokens. Please reduce the messages' length."
        return message, _INVALID, "context_length_exceeded"
    if spec.cause == "model_not_found":
        named = f"The model `{model}`" if model else "The model"
        return f"{named} does not exist or you do not have access to it.", _INVALID, "model_not_found"
    if spec.status == 429:
        hint = "" if spec.retry_after is None else f" Please try again in {spec.retry_after:g}s."
        return f"Rate limit reached for {_LIMITS[spec.limit]}.{hint}", _counted(spec), "rate_limit_exceeded"
    if spec.status == 401:
        return "Incorrect API key provided.", _INVALID, "invalid_api_key"
    if spec.status in (503, 529):
        return "The server is overloaded.", "service_unavailable_error", "server_is_overloaded"
    if spec.status >= 500:
        return "The server had an error while processing your request.", "server_error", None
    return phrase(spec.status), _INVALID, None


def _counted(spec: ErrorSpec) -> str:
    return "tokens" if spec.limit == "tokens" else "requests"


def _is_for_azure(request: Request) -> bool:
    return "api-version=" in request.target or header(request.headers, "api-key") is not None


def _azure_error(spec: ErrorSpec) -> JsonObject | None:
    """The errors that Azure gives itself, before a request gets to the model."""
    code = str(spec.status)
    if spec.cause == "rate":
        hint = "" if spec.retry_after is None else f" Please retry after {spec.retry_after:g} seconds."
        limit = f"{'token' if spec.limit == 'tokens' else 'call'} rate limit"
        message = f"Requests to this deployment have exceeded the {limit} of your pricing tier.{hint}"
    elif spec.cause == "model_not_found":
        code, message = "DeploymentNotFound", "The API deployment for this resource does not exist."
    elif spec.status == 401:
        message = "Access denied due to invalid subscription key or wrong API endpoint."
    else:
        return None
    return {"code": spec.code or code, "message": spec.message or message}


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
            headers.append((f"x-ratelimit-remaining-{_counted(spec)}", "0"))
            if spec.retry_after is not None:
                headers.append((f"x-ratelimit-reset-{_counted(spec)}", f"{spec.retry_after:g}s"))
        azures = _azure_error(spec) if _is_for_azure(request) else None
        if azures and spec.retry_after is not None:
            headers.append(("retry-after-ms", f"{spec.retry_after * 1000:.0f}"))
        error = azures or error_object(spec, self.model(request))
        return json_response(spec.status, {"error": error}, tuple(headers))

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
