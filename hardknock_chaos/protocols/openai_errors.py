"""OpenAI's error bodies. Clients classify on the wording as well as on the status."""

from hardknock_chaos.protocols.dialect import Trouble, phrase
from hardknock_chaos.protocols.messages import JsonObject, Response, json_response

_INVALID = "invalid_request_error"


def error_object(trouble: Trouble) -> JsonObject:
    message, kind, code = _wording(trouble)
    param = "messages" if trouble.cause == "context_length" else None
    return {"message": message, "type": kind, "param": param, "code": code}


def error_response(trouble: Trouble) -> Response:
    request_id = ("x-request-id", f"req_{trouble.nonce:016x}")
    return json_response(trouble.status, {"error": error_object(trouble)}, (request_id,))


def _wording(trouble: Trouble) -> tuple[str, str, str | None]:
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
