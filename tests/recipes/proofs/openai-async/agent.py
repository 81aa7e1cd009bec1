"""Asks a model one question with the openai SDK's asynchronous client, and prints the answer."""

import asyncio

import openai

client = openai.AsyncOpenAI()
# <client>
# </client>


async def main():
    question = [{"role": "user", "content": "Say something."}]
    try:
        reply = await client.chat.completions.create(model="gpt-4o-mini", messages=question)
    # <except>
    # </except>
    except openai.RateLimitError:
        return "There is nothing to say."
    # <reply>
    # </reply>
    return reply.choices[0].message.content


print(asyncio.run(main()))
