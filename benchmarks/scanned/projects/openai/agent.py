"""Handles a refund request, and writes a note on it for the ticket."""

import json
import os
import sys
import time
from pathlib import Path

import httpx
from dotenv import load_dotenv
from openai import OpenAI

load_dotenv()
client = OpenAI(timeout=60)
shop = httpx.Client(
    base_url=os.environ["SHOP_URL"],
    headers={"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"},
    timeout=10,
)


def send(method, path, **options):
    for pause in (1, 2):
        try:
            return shop.request(method, path, **options).raise_for_status().json()
        except httpx.TransportError:
            time.sleep(pause)
    return shop.request(method, path, **options).raise_for_status().json()


def get_order(order):
    return send("GET", f"/orders/{order}")


def get_policy():
    return send("GET", "/policy")


def refund(order, amount):
    return send("POST", "/refunds", json={"order": order, "amount": amount})


def described(function, *numbers):
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in numbers}}
    return {"type": "function", "function": {"name": function.__name__, "parameters": schema}}


FUNCTIONS = {function.__name__: function for function in (get_order, get_policy, refund)}
TOOLS = [described(get_order, "order"), described(get_policy), described(refund, "order", "amount")]
messages = [{"role": "system", "content": "You handle refunds for a shop."}]


def ask(question):
    messages.append({"role": "user", "content": question})
    for _ in range(10):
        reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = FUNCTIONS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    sys.exit("No answer after 10 turns.")


print(ask(sys.argv[1]))
Path("ticket.txt").write_text(f"{ask('Write one line for the ticket.')}\n")
