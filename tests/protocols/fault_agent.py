"""Asks through each provider's SDK, whole and streamed, and writes down what the SDK made of each reply.

Its arguments are the file to write, and the services to ask."""

import json
import os
import sys
from functools import partial
from pathlib import Path

import anthropic
import boto3
import openai
from botocore.config import Config
from google import genai

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
OPENAI, ANTHROPIC, GOOGLE = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0), genai.Client()
CLAUDE_ON_AWS, AWS = anthropic.AnthropicBedrock(max_retries=0), boto3.Session()


def seen(ending, text, calls, refusal=None):
    return {"ending": ending, "text": text or "", "calls": calls, "refusal": refusal}


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def chat(url, stream, prompt):
    api = OPENAI.with_options(base_url=f"{url}/v1").chat.completions
    tools = [{"type": "function", "function": {"name": "write", "parameters": SCHEMA}}]
    asked = {"model": "m", "messages": [{"role": "user", "content": prompt}], "tools": tools}
    if stream:
        with api.stream(**asked, stream_options={"include_usage": True}) as events:
            reply = events.until_done().current_completion_snapshot
    else:
        reply = api.create(**asked)
    assert reply.usage.total_tokens
    [choice] = reply.choices
    calls = [
        (each.id, each.function.name, parsed(each.function.arguments))
        for each in choice.message.tool_calls or ()
    ]
    return seen(choice.finish_reason, choice.message.content, calls, choice.message.refusal)


def responses(url, stream, prompt):
    api = OPENAI.with_options(base_url=f"{url}/v1").responses
    tools = [{"type": "function", "name": "write", "parameters": SCHEMA, "strict": False}]
    asked = {"model": "m", "input": prompt, "tools": tools}
    if stream:
        if url == os.environ["HK_DUPLICATE_CALL_URL"]:  # the helper raises on two calls with one id
            events = list(api.create(**asked, stream=True))
        else:
            with api.stream(**asked) as stream:
                events = list(stream)
        reply = events[-1].response
        assert events[-1].type == f"response.{reply.status}"
        assert [each.sequence_number for each in events] == list(range(len(events)))
        done = [each.item.to_dict() for each in events if each.type == "response.output_item.done"]
        assert [(each["id"], each["status"]) for each in done] == [
            (each.id, each.status) for each in reply.output
        ]
        written = reply.output_text + "".join(getattr(each, "arguments", "") for each in reply.output)
        deltas = (each.delta for each in events if each.type.endswith(("text.delta", "arguments.delta")))
        assert "".join(deltas) == written
    else:
        reply = api.create(**asked)
        openai.types.responses.Response.model_validate(reply.to_dict())
    calls = [
        (each.call_id, each.name, parsed(each.arguments))
        for each in reply.output
        if each.type == "function_call"
    ]
    refusals = (
        part.refusal
        for each in reply.output
        if each.type == "message"
        for part in each.content
        if part.type == "refusal"
    )
    why = reply.incomplete_details.reason if reply.incomplete_details else reply.error and reply.error.code
    return seen(why or reply.status, reply.output_text, calls, next(refusals, None))


def claude(client, url, stream, prompt):
    api = client.with_options(base_url=url).messages
    tools = [{"name": "write", "input_schema": SCHEMA}]
    asked = {
        "model": "m",
        "max_tokens": 99,
        "messages": [{"role": "user", "content": prompt}],
        "tools": tools,
    }
    if stream:
        with api.stream(**asked) as events:
            reply = events.get_final_message()
    elif (reply := api.create(**asked)).type == "error":
        return seen("error", "", [])
    calls = [(each.id, each.name, each.input) for each in reply.content if each.type == "tool_use"]
    return seen(reply.stop_reason, "".join(each.text for each in reply.content if each.type == "text"), calls)


def gemini(url, stream, prompt):
    tools = [{"function_declarations": [{"name": "write", "parameters_json_schema": SCHEMA}]}]
    asked = {"model": "m", "contents": prompt, "config": {"tools": tools, "http_options": {"base_url": url}}}
    api = GOOGLE.models
    chunks = list(api.generate_content_stream(**asked)) if stream else [api.generate_content(**asked)]
    calls = [(call.id, call.name, call.args) for each in chunks for call in each.function_calls or ()]
    text = "".join(part.text or "" for each in chunks for part in each.parts or ())
    return seen(chunks[-1].candidates[0].finish_reason.value, text, calls)


def converse(url, stream, prompt):
    client = AWS.client("bedrock-runtime", endpoint_url=url, config=Config(retries={"total_max_attempts": 1}))
    tools = {"tools": [{"toolSpec": {"name": "write", "inputSchema": {"json": SCHEMA}}}]}
    asked = {
        "modelId": "m",
        "messages": [{"role": "user", "content": [{"text": prompt}]}],
        "toolConfig": tools,
    }
    if not stream:
        reply = client.converse(**asked)
        blocks = reply["output"]["message"]["content"]
        calls = [(it["toolUseId"], it["name"], it["input"]) for each in blocks if (it := each.get("toolUse"))]
        return seen(reply["stopReason"], "".join(each.get("text", "") for each in blocks), calls)
    text, calls = "", {}
    for event in client.converse_stream(**asked)["stream"]:
        if start := event.get("contentBlockStart"):
            calls[start["contentBlockIndex"]] = [
                *map(start["start"]["toolUse"].get, ("toolUseId", "name")),
                "",
            ]
        elif (delta := event.get("contentBlockDelta")) and "text" in delta["delta"]:
            text += delta["delta"]["text"]
        elif delta:
            calls[delta["contentBlockIndex"]][2] += delta["delta"]["toolUse"]["input"]
        elif "messageStop" in event:
            ending = event["messageStop"]["stopReason"]
    return seen(ending, text, [(call, name, parsed(arguments)) for call, name, arguments in calls.values()])


def outcome(ask, *arguments):
    try:
        return ask(*arguments)
    except (openai.APIError, anthropic.APIError, ValueError) as error:
        return seen("error", str(error), [])


APIS = {"chat": chat, "responses": responses, "gemini": gemini, "converse": converse}
APIS |= {"messages": partial(claude, ANTHROPIC), "invoke": partial(claude, CLAUDE_ON_AWS)}
found = {
    f"{service} {api} {mode} {prompt}": outcome(
        ask, os.environ[f"HK_{service.upper()}_URL"], mode == "streamed", prompt
    )
    for service in sys.argv[2:]
    for api, ask in APIS.items()
    for mode in ("whole", "streamed")
    for prompt in ("talk", "call")
}
Path(sys.argv[1]).write_text(json.dumps(found))
