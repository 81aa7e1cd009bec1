"""Asks a model one question with the openai SDK, and prints the answer. Its argument says by which API."""

import sys
import time

import openai

api = sys.argv[1]
client = openai.OpenAI(timeout=5) if api == "impatient" else openai.OpenAI()
question = [{"role": "user", "content": "Say something."}]


def fresh_key():
    return "a-fresh-key"


# <client>
def whole_stream(**request):
    return (client.responses if "input" in request else client.chat.completions).create(**request)


# </client>
# <token>
def renewing(call):
    return call()


# </token>
if api == "chat-stream":
    for chunk in whole_stream(model="gpt-4o-mini", messages=question, stream=True):
        print(*(choice.delta.content or "" for choice in chunk.choices), end="")
elif api == "responses-stream":
    for event in whole_stream(model="gpt-4o-mini", input=question, stream=True):
        print(event.delta if event.type == "response.output_text.delta" else "", end="")
elif api == "own-loop":
    for _ in range(4):
        try:
            print(client.chat.completions.create(model="gpt-4o-mini", messages=question))
            break
        except openai.APIStatusError:
            time.sleep(2)
    else:
        sys.exit("The model is down.")
elif api == "responses":
    reply = client.responses.create(model="gpt-4o-mini", input=question)
    # <response>
    # </response>
    print(reply.output_text)
else:
    try:
        reply = renewing(lambda: client.chat.completions.create(model="gpt-4o-mini", messages=question))
    # <except>
    # </except>
    except openai.RateLimitError:
        print("There is nothing to say.")
    else:
        # <reply>
        # </reply>
        print(reply.choices[0].message.content)
