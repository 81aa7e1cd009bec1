"""Answers a question with openai-agents, after one call of a tool."""

import secrets
import sys

from agents import Agent, Runner, function_tool, set_default_openai_api, set_default_openai_client
from openai import AsyncOpenAI


def fetch_token():
    return secrets.token_hex()


@function_tool
def take_note() -> str:
    print("NOTED")
    return "Done."


http_client = None
# <before>
# </before>
set_default_openai_client(AsyncOpenAI(http_client=http_client))
if "--chat" in sys.argv:
    set_default_openai_api("chat_completions")
agent = Agent(name="clerk", model="gpt-4o-mini", tools=[take_note])
# <after>
# </after>
print(Runner.run_sync(agent, "Say something.").final_output)
