"""Asks a model one question with the anthropic SDK, and prints the answer."""

import os
import uuid

from anthropic import Anthropic


def fetch_token():
    return uuid.uuid4().hex


client = Anthropic(max_retries=int(os.environ.get("RETRIES", "2")))
# <client>
# </client>
messages = [{"role": "user", "content": "Say something."}]
request = {"model": "claude-haiku-4-5", "max_tokens": 1024, "messages": messages}
if os.environ.get("STREAM"):
    with client.messages.stream(**request) as stream:
        print("".join(stream.text_stream))
else:
    print(client.messages.create(**request).content[0].text)
