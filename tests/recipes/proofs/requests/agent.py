"""Asks a model one question with requests, and prints the answer."""

import json
import os
import uuid

import requests


def fetch_token():
    return uuid.uuid4().hex


session = requests.Session()
session.headers.update({"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"})
# <client>
# </client>
url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Say something."}]}
if os.environ.get("STREAM"):
    with session.post(url, json={**body, "stream": True}, stream=True) as response:
        chunks = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith(b"data: {")]
    print("".join(each["delta"].get("content") or "" for chunk in chunks for each in chunk["choices"]))
else:
    response = session.post(url, json=body)
    # <reply>
    # </reply>
    print(response.json()["choices"][0]["message"]["content"])
