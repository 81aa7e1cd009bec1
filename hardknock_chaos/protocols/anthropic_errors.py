"""Anthropic's error bodies. Clients classify on the wording as well as on the status."""

from hardknock_chaos.protocols.dialect import Trouble, phrase
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, dig, header, json_response

_SPEND_LIMIT = "enforced_spend_limit_reached"
_PERMANENT_WORDING = ("prompt is too long", "credit balance is too low", "specified API usage limits")
_BY_STATUS = {
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low to access the Anthropic API."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "Not found"),
    413: ("request_too_large", "Request exceeds the maximum size"),
    429: ("rate_limit_error", "This request would exceed the rate limit for your organization."),
    500: ("api_error", "Internal server error"),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
}


def error_body(request: Request, trouble: Trouble) -> JsonObject:
    general = "api_error" if trouble.status >= 500 else "invalid_request_error"
    kind, message = _BY_STATUS.get(trouble.status, (general, phrase(trouble.status)))
    error: JsonObject = {"type": kind, "message": trouble.message or message}
    if trouble.cause == "quota":
        error["message"] = "Your organization has reached its monthly spend limit."
        error["details"] = {"error_code": _SPEND_LIMIT}
    elif trouble.cause == "context_length":
        error["message"] = "prompt is too long: 204800 tokens > 200000 maximum"
    elif trouble.status == 401 and _uses_oauth(request):
        error["message"] = (
            "OAuth token has expired. Please obtain a new token or refresh your existing token."
        )
    return {"type": "error", "error": error, "request_id": f"req_{trouble.nonce:024x}"}


def error_response(request: Request, trouble: Trouble) -> Response:
    body = error_body(request, trouble)
    headers = [("request-id", body["request_id"])]
    if trouble.cause == "rate":
        headers.append(("anthropic-ratelimit-requests-remaining", "0"))
    return json_response(trouble.status, body, tuple(headers))


def is_permanent(error: object) -> bool:
    return (
        dig(error, "type") in ("billing_error", "request_too_large")
        or dig(error, "details", "error_code") == _SPEND_LIMIT
        or any(words in str(dig(error, "message")) for words in _PERMANENT_WORDING)
    )


def _uses_oauth(request: Request) -> bool:
    """The SDK sends an API key as a bearer token too, so the scheme does not tell."""
    is_oauth_token = "sk-ant-oat" in (header(request.headers, "authorization") or "")
    return is_oauth_token or "oauth" in (header(request.headers, "anthropic-beta") or "")
