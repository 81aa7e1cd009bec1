"""Puts the three providers' SDKs through every case in one process, and writes down what they made of it."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anthropic
import openai
from google import genai

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.protocols.recognise import likeliest_model_dialect

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
ASK = {"role": "user", "content": "Go."}

# With no address or key of their own, the clients find the scripted model through the environment.
STRICT = {"max_retries": 0, "_strict_response_validation": True}
OPENAI, ANTHROPIC, GOOGLE = openai.OpenAI(**STRICT), anthropic.Anthropic(**STRICT), genai.Client()


def chat(url, stream):
    api = OPENAI.with_options(base_url=url and f"{url}/v1").chat.completions
    tools = [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}]

    def ask(*messages):
        if not stream:
            return api.create(model="m", messages=messages, tools=tools)
        with api.stream(
            model="m", messages=messages, tools=tools, stream_options={"include_usage": True}
        ) as s:
            return s.get_final_completion()

    [call] = ask(ASK).choices[0].message.tool_calls
    said = {"role": "assistant", "tool_calls": [call.to_dict()]}
    last = ask(ASK, said, {"role": "tool", "tool_call_id": call.id, "content": "2"})
    return call.function.name, json.loads(call.function.arguments), last.choices[0].message.content


def responses(url, stream):
    api = OPENAI.with_options(base_url=url and f"{url}/v1").responses
    tools = [{"type": "function", "name": "add", "parameters": SCHEMA, "strict": False}]

    def ask(**options):
        if not stream:
            return api.create(model="m", tools=tools, **options)
        with api.stream(model="m", tools=tools, **options) as events:
            return events.get_final_response()

    first = ask(input="Go.")
    [call] = first.output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "2"}
    return (
        call.name,
        json.loads(call.arguments),
        ask(input=[result], previous_response_id=first.id).output_text,
    )


def messages(url, stream):
    api = ANTHROPIC.with_options(base_url=url).messages
    options = {"model": "m", "max_tokens": 99, "tools": [{"name": "add", "input_schema": SCHEMA}]}

    def ask(*history):
        if not stream:
            return api.create(messages=history, **options)
        with api.stream(messages=history, **options) as events:
            return events.get_final_message()

    [call] = ask(ASK).content
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "2"}
    last = ask(ASK, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]})
    return call.name, call.input, last.content[0].text


def gemini(url, stream):
    config = {
        "tools": [{"function_declarations": [{"name": "add", "parameters_json_schema": SCHEMA}]}],
        "http_options": {"base_url": url},
    }
    session = GOOGLE.chats.create(model="m", config=config)

    def ask(message):
        return list(session.send_message_stream(message)) if stream else [session.send_message(message)]

    [call] = ask("Go.")[0].function_calls
    last = ask(genai.types.Part.from_function_response(name="add", response={"output": 2}))
    return call.name, call.args, "".join(chunk.text for chunk in last)


class Interrupter(BaseHTTPRequestHandler):
    """Streams the script with a heartbeat after each event, or with an error after the first."""

    def do_POST(self):
        request = Request("POST", self.path, (), self.rfile.read(int(self.headers["content-length"])))
        dialect = likeliest_model_dialect(request)
        body = dialect.play(request, [Turn(call="add", arguments={"a": 1}), Turn("It is two.")]).body
        if self.path.startswith("/heartbeat"):
            body = body.replace(b"\n\n", b"\n\n" + dialect.heartbeat)
        else:
            body = body[: body.index(b"\n\n") + 2] + dialect.error_event(request, 1)
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + body)


def outcome(converse, url, stream):
    try:
        return converse(url, stream)
    except (openai.APIError, anthropic.APIError, genai.errors.APIError) as error:
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
        body = getattr(error, "body", None) or getattr(error, "details", None)
        return {"type": type(error).__name__, "status": status, "text": f"{error} {body}"}


server = HTTPServer(("127.0.0.1", 0), Interrupter)
threading.Thread(target=server.serve_forever, daemon=True).start()
cases = {"whole": (None, False), "streamed": (None, True)}
cases |= {
    name: (f"http://127.0.0.1:{server.server_port}/{name}", True) for name in ("heartbeat", "in_stream")
}
cases |= {name: (os.environ[f"HK_{name.upper()}_URL"], False) for name in sys.argv[2:]}
seen = {
    converse.__name__: {name: outcome(converse, *case) for name, case in cases.items()}
    for converse in (chat, responses, messages, gemini)
}
seen["models"] = [
    *(model.id for model in OPENAI.models.list()),
    *(model.id for model in ANTHROPIC.models.list()),
    *(model.name for model in GOOGLE.models.list()),
    GOOGLE.models.get(model="m").name,
]
seen["counts"] = [
    OPENAI.responses.input_tokens.count(model="m", input="Go.").input_tokens,
    ANTHROPIC.messages.count_tokens(model="m", messages=[ASK]).input_tokens,
    GOOGLE.models.count_tokens(model="m", contents="Go.").total_tokens,
]
Path(sys.argv[1]).write_text(json.dumps(seen))
