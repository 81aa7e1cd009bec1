"""Answers a question with pydantic-ai, after one call of a tool."""

import secrets
import sys

from pydantic_ai import Agent, ModelHTTPError
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider


def fetch_token():
    return secrets.token_hex()


def take_note() -> str:
    print("NOTED")
    return "Done."


retry, whole_replies, http_client = Hooks(), Hooks(), None
# <before>
# </before>
provider = OpenAIProvider(http_client=http_client)
model = OpenAIResponsesModel("gpt-4o-mini", provider=provider)
agent = Agent(model, tools=[take_note], capabilities=[retry, whole_replies])
# <after>
# </after>
try:
    if "--stream" in sys.argv:
        with agent.run_stream_sync("Say something.") as run:
            print(run.get_output())
    else:
        print(agent.run_sync("Say something.").output)
except ModelHTTPError:
    if "--carry-on" not in sys.argv:
        raise
    print("There is nothing to report.")
    # <handler>
    # </handler>
