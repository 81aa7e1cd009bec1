"""Answers a question with LangChain, after one call of a tool."""

import asyncio
import secrets
import sys

from langchain_core.callbacks import BaseCallbackHandler as WholeReplies
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


def fetch_token():
    return secrets.token_hex()


@tool
def take_note() -> str:
    """Take a note."""
    print("NOTED")
    return "Done."


retry, renewal = {}, {}
# <before>
# </before>
model = ChatOpenAI(
    model="gpt-4o-mini",
    streaming="--stream" in sys.argv,
    callbacks=[WholeReplies()],
    # <arguments>
    # </arguments>
    **retry,
    **renewal,
).bind_tools([take_note])
with asyncio.Runner() as loop:
    ask = (lambda messages: loop.run(model.ainvoke(messages))) if "--async" in sys.argv else model.invoke
    messages = [("user", "Say something.")]
    while (reply := ask(messages)).tool_calls:
        messages += [reply, *map(take_note.invoke, reply.tool_calls)]
print(reply.text)
