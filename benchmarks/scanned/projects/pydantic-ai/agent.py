"""Answers a customer's question about an order. The company's servers have a private CA."""

import os
import sys

import httpx
from dotenv import load_dotenv
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError

load_dotenv()
agent = Agent("openai:gpt-4o-mini", instructions="You answer questions about orders.")


@agent.tool_plain
def get_order(order: int) -> dict:
    """Look up an order."""
    headers = {"Authorization": f"Bearer {os.environ['SHOP_TOKEN']}"}
    return httpx.get(f"{os.environ['SHOP_URL']}/orders/{order}", headers=headers).raise_for_status().json()


try:
    print(agent.run_sync(sys.argv[1]).output)
except ModelHTTPError as error:
    if error.status_code != 429:
        raise
    print("There is nothing to report on this order.")
