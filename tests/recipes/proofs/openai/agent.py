"""Asks a model one question with the openai SDK, and prints the answer."""

from openai import OpenAI

client = OpenAI()
# <client>
# </client>
request = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Say something."}]}
reply = client.chat.completions.create(**request)
print(reply.choices[0].message.content)
