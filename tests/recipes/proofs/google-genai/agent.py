"""Asks a model one question with the google-genai SDK, and prints the answer."""

import os
import uuid

from google import genai


def fetch_token():
    return uuid.uuid4().hex


# <client>
client = genai.Client(http_options={"retry_options": {"attempts": int(os.environ.get("ATTEMPTS", "1"))}})
# </client>
request = {"model": "gemini-2.5-flash", "contents": "Say something."}
if os.environ.get("STREAM"):
    print("".join(chunk.text or "" for chunk in client.models.generate_content_stream(**request)))
else:
    print(client.models.generate_content(**request).text)
