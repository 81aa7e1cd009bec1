"""Real boto3 clients that reach only the loopback port which they are given, and a check of signatures."""

import calendar
import hashlib
import hmac
import os
import re
import time
from functools import cache
from unittest import mock
from urllib.parse import parse_qsl, quote

KEY_ID, SECRET = "AKIDTESTONLY", "dummy/Secret+0nly4TestsW7xQ2mLp9ZrT5vBn8c"
ISOLATED = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@cache
def _session():
    import boto3

    with mock.patch.dict(os.environ, ISOLATED, clear=True):
        return boto3.Session(KEY_ID, SECRET, region_name="us-east-1")


def client(port, service="bedrock-runtime", *, secret=SECRET, token=None, **config):
    from botocore.config import Config

    with mock.patch.dict(os.environ, ISOLATED, clear=True):
        return _session().client(
            service,
            endpoint_url=f"http://127.0.0.1:{port}",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=secret,
            aws_session_token=token,
            config=Config(**{"retries": {"total_max_attempts": 1}, "proxies": {}, **config}),
        )


def has_a_good_signature(request, secrets=None):
    """Check a request as AWS would, without botocore. `secrets` are by key id."""
    path, _, query = request.path.partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    fields = {name.removeprefix("X-Amz-"): value for name, value in pairs}
    fields |= dict(re.findall(r"(\w+)=([^, ]+)", request.headers.get("authorization", "")))
    if "Signature" not in fields:
        return False
    stamp, (key_id, scope) = (
        fields.get("Date") or request.headers["x-amz-date"],
        fields["Credential"].split("/", 1),
    )
    is_s3, body_hash = "/s3/" in scope, hashlib.sha256(request.body).hexdigest()
    declared = request.headers.get("x-amz-content-sha256", "UNSIGNED-PAYLOAD" if is_s3 else body_hash)
    canonical = [
        request.method,
        path if is_s3 else quote(path),
        "&".join(sorted(f"{quote(k, '')}={quote(v, '')}" for k, v in pairs if k != "X-Amz-Signature")),
        *(f"{name}:{request.headers[name]}" for name in fields["SignedHeaders"].split(";")),
        "",
        fields["SignedHeaders"],
        declared,
    ]
    key = f"AWS4{(secrets or {KEY_ID: SECRET}).get(key_id)}".encode()
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    is_fresh = abs(time.time() - calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))) < 300
    return is_fresh and key.hex() == fields["Signature"] and declared in (body_hash, "UNSIGNED-PAYLOAD")
