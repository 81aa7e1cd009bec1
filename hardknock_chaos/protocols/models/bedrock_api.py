"""What Amazon Bedrock's generating endpoints share."""

import re
import uuid
from abc import ABC
from collections.abc import Collection
from urllib.parse import unquote

from hardknock_chaos.protocols import aws_events
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo, phrase
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    Response,
    dig,
    header,
    json_object,
    json_response,
)
from hardknock_chaos.protocols.models.base import PLACEHOLDER_KEY, ModelDialect

_ENDPOINT = re.compile(
    r"/model/(.+)/(converse|converse-stream|invoke|invoke-with-response-stream|count-tokens)$"
)
_WAIT = "please wait before trying again."
_BY_STATUS = {
    400: ("ValidationException", "Malformed input request, please reformat your input and try again."),
    403: ("AccessDeniedException", "You don't have access to the model with the specified model ID."),
    404: ("ResourceNotFoundException", "Could not resolve the foundation model from the model identifier."),
    408: ("ModelTimeoutException", "Model has timed out in processing the request. Try your request again."),
    424: ("ModelErrorException", "The system encountered an unexpected error during processing."),
    429: ("ThrottlingException", f"Too many requests, {_WAIT}"),
    500: ("InternalServerException", "The system encountered an unexpected error. Try your request again."),
    503: ("ServiceUnavailableException", "Bedrock is unable to process your request."),
}
_PERMANENT = re.compile(r"is too long|tokens per day|maximum context length|exceed.{0,20}context limit")
_ABOUT_AN_API_KEY = re.compile(r"api key|bearer token", re.IGNORECASE)
_CREDENTIAL_SOURCES = ("AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE")


def endpoint(request: Request) -> tuple[str | None, str | None]:
    """The model and the action of a POST."""
    found = _ENDPOINT.search(request.path) if request.method == "POST" else None
    return (unquote(found[1]), found[2]) if found else (None, None)


def _wording(request: Request, spec: ErrorSpec) -> tuple[int, str, str]:
    """An error's status, name and message. Bedrock refuses a credential with 403."""
    if spec.cause == "credential":
        if (header(request.headers, "authorization") or "").startswith("Bearer "):
            return 403, "AccessDeniedException", "Bearer Token has expired"
        if header(request.headers, "x-amz-security-token"):
            return 403, "ExpiredTokenException", "The security token included in the request is expired"
        return 403, "UnrecognizedClientException", "The security token included in the request is invalid."
    if spec.cause == "quota":
        return 429, "ThrottlingException", f"Too many tokens per day, {_WAIT}"
    if spec.cause == "rate" and spec.limit == "tokens":
        return 429, "ThrottlingException", f"Too many tokens, {_WAIT}"
    if spec.cause == "model_not_found":
        return spec.status, "ResourceNotFoundException", "This model version has reached the end of its life."
    if spec.cause == "context_length":
        return spec.status, "ValidationException", "Input is too long for requested model."
    general = "ServiceUnavailableException" if spec.status >= 500 else "ValidationException"
    return spec.status, *_BY_STATUS.get(spec.status, (general, phrase(spec.status)))


def _read_error(name: str, error: object, info: ReplyInfo) -> None:
    message = str(dig(error, "message") or dig(error, "Message"))
    is_about_the_key = name == "AccessDeniedException" and _ABOUT_AN_API_KEY.search(message)
    info.error = "ApiKeyRefused" if is_about_the_key else name[:1].upper() + name[1:]
    info.permanent = bool(_PERMANENT.search(message))


def read_exception(document: JsonObject, info: ReplyInfo) -> None:
    """Take in the event with which a stream reports an error, or an error's body."""
    if len(document) == 1 and (name := next(iter(document))).endswith("Exception"):
        _read_error(name, document[name], info)
    elif len(document) == 1 and isinstance(document.get("message"), str):
        _read_error("error", document, info)


class BedrockDialect(ModelDialect, ABC):
    """The errors, streams and variables of the Bedrock runtime."""

    name = "bedrock"
    counting_endpoint = "/count-tokens"
    stream_type = aws_events.CONTENT_TYPE
    heartbeat = aws_events.message("ping", b"")  # a client must pass over an event that it does not know

    def missing_package(self) -> str | None:
        return None if aws_events.has_botocore() else f"Bedrock needs botocore\n{aws_events.INSTALL}"

    def base_urls(self, url: str) -> dict[str, str]:
        names = (
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "ANTHROPIC_BEDROCK_BASE_URL",
            "AWS_BEDROCK_RUNTIME_ENDPOINT",
        )
        return dict.fromkeys(names, url)

    def placeholders(self, given: Collection[str]) -> dict[str, str]:
        # With no keys, an SDK would ask the instance metadata service for some.
        wanted = {"AWS_EC2_METADATA_DISABLED": "true"}
        if not any(name in given for name in _CREDENTIAL_SOURCES):
            wanted |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), PLACEHOLDER_KEY)
        if not any(name in given for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE")):
            wanted |= dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1")
        return {name: value for name, value in wanted.items() if name not in given}

    def model(self, request: Request) -> str | None:
        return endpoint(request)[0]

    def wants_stream(self, request: Request) -> bool:
        return request.path.endswith("-stream")

    def read_body(self, request: Request, headers: Headers, body: bytes, info: ReplyInfo) -> bool:
        if name := header(headers, "x-amzn-errortype"):
            _read_error(name.partition(":")[0].rpartition("#")[2], json_object(headers, body), info)
            return True
        return super().read_body(request, headers, body, info)

    def error(self, request: Request, spec: ErrorSpec) -> Response:
        status, name, message = _wording(request, spec)
        headers = [
            ("x-amzn-RequestId", str(uuid.UUID(int=spec.nonce % 2**128, version=4))),
            ("x-amzn-ErrorType", f"{spec.code or name}:http://internal.amazon.com/coral/com.amazon.bedrock/"),
        ]
        if spec.retry_after is not None:  # botocore reads this, and not Retry-After
            headers.append(("x-amz-retry-after", f"{spec.retry_after * 1000:.0f}"))
        return json_response(status, {"message": spec.message or message}, tuple(headers))

    def error_event(self, request: Request, nonce: int) -> bytes:
        return aws_events.frame("serviceUnavailableException", {"message": _BY_STATUS[503][1]})

    def extra_events(self, document: JsonObject) -> bytes:
        return self.heartbeat

    def token_count(self, tokens: int) -> JsonObject:
        return {"inputTokens": tokens}

    def model_entry(self, name: str) -> JsonObject:
        return {"modelId": name, "modelName": name, "responseStreamingSupported": True}

    def model_list(self, name: str) -> JsonObject:
        return {"modelSummaries": [self.model_entry(name)]}
