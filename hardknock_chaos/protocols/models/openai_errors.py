"""OpenAI's error bodies. Clients classify on the wording as well as on the status."""

from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import JsonObject, Response, dig, json_response

_INVALID = "invalid_request_error"
_PERMANENT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "usage_limit_reached",
    "context_length_exceeded",
)


def read_error(error: object, reading: ReplyInfo) -> None:
    code, kind = dig(error, "code"), dig(error, "type")
    reading.error = str(code or kind or "error")
    is_too_long = "maximum context length" in str(dig(error, "message"))  # other servers give it no code
    reading.permanent = code in _PERMANENT or kind in _PERMANENT or is_too_long


def error_object(trouble: ErrorSpec) -> JsonObject:
    message, kind, code = _wording(trouble)
    param = "messages" if trouble.cause == "context_length" else None
    return {"message": trouble.message or message, "type": kind, "param": param, "code": code}


def error_response(trouble: ErrorSpec) -> Response:
    headers = [("x-request-id", f"req_{trouble.nonce:016x}")]
    if trouble.cause == "rate":
        headers.append(("x-ratelimit-remaining-requests", "0"))
        if trouble.retry_after is not None:
            headers.append(("x-ratelimit-reset-requests", f"{trouble.retry_after:g}s"))
    return json_response(trouble.status, {"error": error_object(trouble)}, tuple(headers))


def _wording(trouble: ErrorSpec) -> tuple[str, str, str | None]:
    if trouble.cause == "quota":
        message = "You exceeded your current quota, please check your plan and billing details."
        return message, "insufficient_quota", "insufficient_quota"
    if trouble.cause == "context_length":
        message = "This model's maximum context length is 128000 tokens. Please reduce the messages' length."
        return message, _INVALID, "context_length_exceeded"
    if trouble.status == 429:
        hint = "" if trouble.retry_after is None else f" Please try again in {trouble.retry_after:g}s."
        return f"Rate limit reached for requests.{hint}", "requests", "rate_limit_exceeded"
    if trouble.status == 401:
        return "Incorrect API key provided.", _INVALID, "invalid_api_key"
    if trouble.status in (503, 529):
        return "The server is overloaded.", "service_unavailable_error", "server_is_overloaded"
    if trouble.status >= 500:
        return "The server had an error while processing your request.", "server_error", None
    return phrase(trouble.status), _INVALID, None
