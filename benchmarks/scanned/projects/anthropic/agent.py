"""Answers a customer's question about an order."""

import os
import sys

import requests
from anthropic import Anthropic
from dotenv import load_dotenv

load_dotenv()
client = Anthropic(timeout=60)
GET_ORDER = {
    "name": "get_order",
    "description": "Look up an order.",
    "input_schema": {"type": "object", "properties": {"order": {"type": "integer"}}},
}


def get_order(order):
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
    response = requests.get(f"{os.environ['SHOP_URL']}/orders/{order}", headers=headers, timeout=10)
    response.raise_for_status()
    return response.text


messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    with client.messages.stream(
        model="claude-haiku-4-5", max_tokens=1024, messages=messages, tools=[GET_ORDER]
    ) as stream:
        reply = stream.get_final_message()
    calls = [block for block in reply.content if block.type == "tool_use"]
    if not calls:
        break
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": get_order(**call.input)} for call in calls
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print("".join(block.text for block in reply.content if block.type == "text"))
