"""Gemini's error bodies. What tells one case from another is in `details`."""

import re

from hardknock_chaos.protocols.dialect import Trouble, phrase
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects

_TOO_LONG = "exceeds the maximum number of tokens allowed"
_BY_STATUS = {
    400: ("INVALID_ARGUMENT", "Request contains an invalid argument."),
    401: ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
    403: ("PERMISSION_DENIED", "The caller does not have permission"),
    404: ("NOT_FOUND", "Requested entity was not found."),
    409: ("ABORTED", "The operation was aborted."),
    429: (
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.",
    ),
    499: ("CANCELLED", "The operation was cancelled."),
    500: ("INTERNAL", "An internal error has occurred."),
    501: ("UNIMPLEMENTED", "Operation is not implemented, or supported, or enabled."),
    503: ("UNAVAILABLE", "The model is overloaded. Please try again later."),
    504: ("DEADLINE_EXCEEDED", "Deadline expired before operation could complete."),
}


def error_object(request: Request, trouble: Trouble) -> JsonObject:
    """Its `code` is the HTTP status, which for a bad API key is 400."""
    is_bad_key = trouble.cause == "credential" and not header(request.headers, "authorization")
    code = 400 if is_bad_key else trouble.status
    status, message = _BY_STATUS.get(code, ("UNKNOWN", phrase(code)))
    details = []
    if is_bad_key:
        message = "API key not valid. Please pass a valid API key."
        details.append(_detail("ErrorInfo", reason="API_KEY_INVALID", domain="googleapis.com"))
    elif trouble.cause == "credential":
        details.append(_detail("ErrorInfo", reason="ACCESS_TOKEN_EXPIRED", domain="googleapis.com"))
    elif trouble.cause == "context_length":
        message = f"The input token count (1100000) {_TOO_LONG} (1048576)."
    elif code == 429:
        period = "Day" if trouble.cause == "quota" else "Minute"
        violation = {
            "quotaMetric": "generativelanguage.googleapis.com/generate_requests_per_model",
            "quotaId": f"GenerateRequestsPer{period}PerProjectPerModel",
        }
        details.append(_detail("QuotaFailure", violations=[violation]))
        if trouble.retry_after is not None:
            message += f" Please retry in {trouble.retry_after:.10g}s."
            details.append(_detail("RetryInfo", retryDelay=f"{trouble.retry_after:.10g}s"))
    error = {"code": code, "message": trouble.message or message, "status": status}
    return {**error, "details": details} if details else error


def error_name(error: object) -> str:
    reasons = (detail.get("reason") for detail in objects(dig(error, "details")))
    return str(next(filter(None, reasons), None) or dig(error, "status") or "error")


def is_permanent(error: object) -> bool:
    # A limit per minute speaks of quota and billing too, so only the details tell.
    details = objects(dig(error, "details"))
    quotas = [str(each.get("quotaId")) for detail in details for each in objects(detail.get("violations"))]
    return (
        any("PerDay" in quota or "Daily" in quota for quota in quotas)
        or error_name(error) == "QUOTA_EXHAUSTED"
        or re.search(rf"{_TOO_LONG}|\blimit: 0\b", str(dig(error, "message"))) is not None
    )


def _detail(kind: str, **content: object) -> JsonObject:
    return {"@type": f"type.googleapis.com/google.rpc.{kind}", **content}
