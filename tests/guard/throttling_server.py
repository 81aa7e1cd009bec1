"""Runs the command in its arguments beside a chat API, at PROVIDER_URL, that answers once in 3 seconds."""

import json
import math
import os
import subprocess
import sys
import time

from tests.support.servers import serving

_JSON = {"content-type": "application/json"}
last_served = -math.inf


def answer(request):
    global last_served
    if time.monotonic() - last_served < 3:
        return 429, json.dumps({"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}), _JSON
    last_served = time.monotonic()
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "hi"}}
    return 200, json.dumps({"model": "m", "choices": [choice]}), _JSON


if __name__ == "__main__":
    with serving(answer) as server:
        urls = dict.fromkeys(("PROVIDER_URL", "OPENAI_BASE_URL"), f"{server.url}/v1")
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | urls))
