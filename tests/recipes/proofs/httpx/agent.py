"""Asks a model one question with httpx, and prints the answer."""

import json
import os
import uuid

import httpx


def fetch_token():
    return uuid.uuid4().hex


client = httpx.Client(headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"})
# <client>
# </client>
url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Say something."}]}
if os.environ.get("STREAM"):
    with client.stream("POST", url, json={**body, "stream": True}) as response:
        chunks = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
    print("".join(each["delta"].get("content") or "" for chunk in chunks for each in chunk["choices"]))
else:
    response = client.post(url, json=body)
    # <reply>
    # </reply>
    print(response.json()["choices"][0]["message"]["content"])
