"""Real boto3 clients that can reach only the loopback address which they are given."""

import os
from functools import cache
from unittest import mock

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
