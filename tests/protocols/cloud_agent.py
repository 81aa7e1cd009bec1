"""Puts the SDKs for Azure, Vertex and Bedrock through every case, and writes down what they made of it."""

import json
import sys
from pathlib import Path

import anthropic
import openai
from google import genai
from google.oauth2.credentials import Credentials

ASK = [{"role": "user", "content": "Go."}]


def chat(client, stream):
    reply = client.chat.completions.create(model="m", messages=ASK, stream=stream)
    if stream:
        return "".join(each.choices[0].delta.content or "" for each in reply)
    return reply.choices[0].message.content


def messages(client, stream):
    if not stream:
        return client.messages.create(model="m", max_tokens=9, messages=ASK).content[0].text
    with client.messages.stream(model="m", max_tokens=9, messages=ASK) as events:
        return events.get_final_text()


def count(client, _):
    return client.messages.count_tokens(model="m", messages=ASK).input_tokens


def gemini(client, stream):
    if stream:
        return "".join(each.text for each in client.models.generate_content_stream(model="m", contents="Go."))
    return client.models.generate_content(model="m", contents="Go.").text


def outcome(ask, client, stream):
    try:
        return ask(client, stream)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        return f"{type(error).__name__}: {error}"


# No client is given an address: each finds the gateway through the environment.
CLIENTS = {
    "azure": (chat, openai.AzureOpenAI(max_retries=0)),
    "foundry": (messages, anthropic.AnthropicFoundry(max_retries=0)),
    "claude_on_vertex": (messages, anthropic.AnthropicVertex(access_token="dummy", max_retries=0)),
    "claude_on_bedrock": (messages, anthropic.AnthropicBedrock(max_retries=0)),
    "gemini_on_vertex": (gemini, genai.Client(credentials=Credentials("dummy"))),
}
seen = {name: [outcome(*each, stream) for stream in (False, True)] for name, each in CLIENTS.items()}
seen["counts"] = [
    outcome(count, CLIENTS[name][1], False) for name in ("claude_on_vertex", "claude_on_bedrock")
]
with Path(sys.argv[1]).open("a") as notes:
    print(json.dumps(seen), file=notes)
