"""Asks a model one question with LiteLLM, and prints the answer."""

import secrets
import sys

from litellm import completion


def fetch_token():
    return secrets.token_hex()


# <top>
# </top>
streams = "--stream" in sys.argv
reply = completion(
    model=sys.argv[1],
    messages=[{"role": "user", "content": "Say something."}],
    stream=streams,
    # <arguments>
    # </arguments>
)
if streams:
    print("".join(chunk.choices[0].delta.content or "" for chunk in reply))
else:
    print(reply.choices[0].message.content)
