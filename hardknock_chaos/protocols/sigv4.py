"""AWS's Signature Version 4: reading a request's signature, checking it, and making it anew with botocore."""

import hashlib
import hmac
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode

from hardknock_chaos.protocols.messages import Request, header, without

_ALGORITHM = "AWS4-HMAC-SHA256"
_SCOPE = re.compile(r"([^/]+)/\d{8}/([^/]+)/([^/]+)/aws4_request")
_FIELD = re.compile(r"(Credential|SignedHeaders|Signature)=([^,\s]+)")
_STAMP = "%Y%m%dT%H%M%SZ"
_BODY_HASH = "x-amz-content-sha256"
_REWRITTEN = ("accept-encoding", "content-length", "cookie", "origin", "referer")
"""The headers that the gateway may change on the way, which a new signature leaves out."""


class Keys(NamedTuple):
    """The credentials to sign with."""

    id: str
    secret: str
    token: str | None = None


@dataclass(frozen=True)
class Signature:
    """What a signed request says of its signature."""

    key_id: str
    region: str
    service: str
    headers: tuple[str, ...]
    time: datetime
    value: str
    is_in_query: bool
    """The request is for a presigned URL."""


def is_signed_for_aws(request: Request) -> bool:
    authorization = header(request.headers, "authorization") or ""
    return authorization.startswith("AWS4-") or "X-Amz-Algorithm=AWS4-" in request.target


def signature_of(request: Request) -> Signature | None:
    """None unless one new signature can replace it, as it cannot where each chunk of the body has its own."""
    authorization = header(request.headers, "authorization") or ""
    if is_in_query := not authorization.startswith(f"{_ALGORITHM} "):
        fields = {name.removeprefix("X-Amz-"): value for name, value in request.query}
        if fields.get("Algorithm") != _ALGORITHM:
            return None
    else:
        fields = dict(_FIELD.findall(authorization), Date=header(request.headers, "x-amz-date") or "")
    scope = _SCOPE.fullmatch(fields.get("Credential", ""))
    if not scope or (header(request.headers, _BODY_HASH) or "").startswith("STREAMING-AWS4"):
        return None
    try:
        time = datetime.strptime(fields["Date"], _STAMP).replace(tzinfo=UTC)
        names = tuple(fields["SignedHeaders"].split(";"))
        return Signature(scope[1], scope[2], scope[3], names, time, fields["Signature"], is_in_query)
    except (KeyError, ValueError):
        return None


def is_made_with(secret: str, request: Request, signature: Signature) -> bool:
    expected = _value(request, signature, secret, header(request.headers, "host") or "")
    return hmac.compare_digest(ascii(expected), ascii(signature.value))


def signed_anew(request: Request, old: Signature, keys: Keys, host: str, time: datetime) -> Request:
    """The request as it is now, signed for `host`. Its own Host header stays for the gateway to replace."""
    stamp, present = time.strftime(_STAMP), {name.lower() for name, _ in request.headers}
    fields = {"Date": stamp} | ({"Security-Token": keys.token} if keys.token else {})
    names = {name for name in old.headers if name in present and name not in _REWRITTEN} | {"host"}
    if not old.is_in_query:
        own = {f"x-amz-{name.lower()}": value for name, value in fields.items()}
        if re.fullmatch("[0-9a-f]{64}", header(request.headers, _BODY_HASH) or ""):
            own[_BODY_HASH] = hashlib.sha256(request.body).hexdigest()
        kept = without(request.headers, "authorization", "x-amz-security-token", *own)
        names = names - {"x-amz-security-token"} | own.keys()
        request = replace(request, headers=(*kept, *own.items()))
    new = replace(old, key_id=keys.id, headers=tuple(sorted(names)), time=time)
    scope = {
        "Credential": f"{keys.id}/{stamp[:8]}/{old.region}/{old.service}/aws4_request",
        "SignedHeaders": ";".join(new.headers),
    }
    if old.is_in_query:
        request = _with_parameters(request, fields | scope)
        return _with_parameters(request, {"Signature": _value(request, new, keys.secret, host)})
    scope["Signature"] = _value(request, new, keys.secret, host)
    authorization = f"{_ALGORITHM} " + ", ".join(f"{name}={value}" for name, value in scope.items())
    return replace(request, headers=(*request.headers, ("Authorization", authorization)))


def token_of(request: Request) -> str | None:
    return header(request.headers, "x-amz-security-token") or dict(request.query).get("X-Amz-Security-Token")


def _with_parameters(request: Request, fields: dict[str, str]) -> Request:
    new = {f"X-Amz-{name}": value for name, value in fields.items()}
    kept = [pair for pair in request.target.partition("?")[2].split("&") if pair.partition("=")[0] not in new]
    return replace(request, target=f"{request.path}?{'&'.join([*kept, urlencode(new, quote_via=quote)])}")


def _value(request: Request, signature: Signature, secret: str, host: str) -> str:
    from botocore.auth import S3SigV4Auth, SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    is_s3 = signature.service.startswith("s3")
    query = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    asked: Any = AWSRequest(
        request.method,
        f"http://host{request.path}",
        data=request.body,
        params=[pair for pair in query if pair[0] != "X-Amz-Signature"],
    )
    asked.context["timestamp"] = signature.time.strftime(_STAMP)
    for name, value in (("host", host), *without(request.headers, "host")):
        if name.lower() in signature.headers:
            asked.headers[name.lower()] = value
    signer: Any = (S3SigV4Auth if is_s3 else SigV4Auth)(
        Credentials(signature.key_id, secret), signature.service, signature.region
    )
    signer.headers_to_sign = lambda _: asked.headers  # those that the client chose, which botocore might not
    unsigned = "UNSIGNED-PAYLOAD" if is_s3 and signature.is_in_query else None
    if body_hash := header(request.headers, _BODY_HASH) or unsigned:
        signer.payload = lambda _: body_hash
    return str(signer.signature(signer.string_to_sign(asked, signer.canonical_request(asked)), asked))
