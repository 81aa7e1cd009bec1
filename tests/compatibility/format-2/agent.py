"""A conversation whose marker moves, whose oldest turns drop out, and whose replies are checked."""

import json
import os
import time
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.request import Request, urlopen

messages = []
for turn in range(8):
    question = {"role": "user", "content": f"Turn {turn} in {Path.cwd()}. " + "Say where you are. " * 4}
    body = {
        "model": "m",
        "stream": turn % 2 == 1,
        "system": "Be brief and exact. " * 30 + f"This is turn {turn}.",
        "messages": [*messages[-8:], question | {"cache_control": {"type": "ephemeral"}}],
    }
    with urlopen(Request(os.environ["HK_LLM_URL"] + "/v1/messages", json.dumps(body).encode())) as reply:
        text = reply.read().decode()
    if body["stream"]:
        events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ")]
        said = "".join(each["delta"].get("text", "") for each in events if "delta" in each)
    else:
        said = json.loads(text)["content"][0]["text"]
    assert said == f"«Turn» {turn} in {Path.cwd()}.", said
    assert reply.headers["x-turn"] == str(turn)
    assert abs(parsedate_to_datetime(reply.headers["date"]).timestamp() - time.time()) < 60
    messages += [question, {"role": "assistant", "content": said}]
Path("done").touch()
