"""What the providers' own SDKs make of limits, a missing model, and an error in the user's words."""

import pytest
import trio

from hardknock_chaos.history import Spared
from hardknock_chaos.protocols.models.base import Turn
from tests.support.wire import open_wire

pytestmark = pytest.mark.slow
ASK = [{"role": "user", "content": "Go."}]


def chat(url, retries):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=retries)
    return lambda: client.chat.completions.create(model="old", messages=ASK)


def responses(url, retries):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=retries)
    return lambda: list(client.responses.create(model="old", input="Go.", stream=True))


def azure(url, retries):
    import openai

    client = openai.AzureOpenAI(azure_endpoint=url, api_key="none", api_version="1", max_retries=retries)
    return lambda: client.chat.completions.create(model="old", messages=ASK)


def messages(url, retries):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=retries)
    return lambda: client.messages.create(model="old", max_tokens=9, messages=ASK)


def gemini(url, retries):
    from google import genai

    client = genai.Client(api_key="none", http_options={"base_url": url})
    return lambda: client.models.generate_content(model="old", contents="Go.")


def bedrock(url, retries):
    import boto3
    from botocore.config import Config

    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "region_name": "us-east-1"}
    config = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
    client = boto3.client("bedrock-runtime", endpoint_url=url, config=config, **keys)
    return lambda: client.converse(modelId="old", messages=[{"role": "user", "content": [{"text": "Go."}]}])


async def raised_by(client, fault, *, earlier=0, holds_one=False):
    """The error's class and text, after so many calls that succeed, or with one call in flight."""
    async with open_wire(fault, script=[Turn("fine")]) as wire, trio.open_nursery() as nursery:
        ask = client(f"http://127.0.0.1:{wire.port}", 0)
        for _ in range(earlier):
            await trio.to_thread.run_sync(ask)
        if holds_one:
            nursery.start_soon(trio.to_thread.run_sync, ask)
            await wire.until(Spared)
        with pytest.raises(Exception) as caught:
            await trio.to_thread.run_sync(ask)
        wire.gateway.recorder.clock.jump(3600)
    return f"{type(caught.value).__name__} {caught.value} {getattr(caught.value, 'body', '')}"


@pytest.mark.parametrize(
    ("client", "missing", "throttled", "of_tokens"),
    [
        (chat, ("NotFoundError", "`old`", "model_not_found"), "RateLimitError", "tokens per min"),
        (responses, ("NotFoundError", "`old`", "model_not_found"), "RateLimitError", "tokens per min"),
        (azure, ("NotFoundError", "DeploymentNotFound"), "RateLimitError", "token rate limit"),
        (messages, ("NotFoundError", "not_found_error", "model: old"), "RateLimitError", "input tokens"),
        (gemini, ("404 NOT_FOUND", "models/old is not found"), "429 RESOURCE_EXHAUSTED", "InputTokens"),
        (bedrock, ("ResourceNotFoundException", "end of its life"), "ThrottlingException", "many tokens"),
    ],
)
async def test_each_sdk_raises_its_own_error(client, missing, throttled, of_tokens):
    said = await raised_by(client, {"kind": "http_error", "body": "model_not_found"})
    assert all(words in said for words in missing), said

    for kind in ("http_error", "rate_limit"):
        said = await raised_by(client, {"kind": kind, "message": "Not now.", "code": "SlowDown"})
        assert "Not now." in said and "SlowDown" in said

    cap = {"kind": "rate_limit", "concurrent": 1, "min_in_flight": "1h"}
    assert throttled in await raised_by(client, cap, holds_one=True)

    async with open_wire(script=[Turn("fine")]) as wire:
        await trio.to_thread.run_sync(client(f"http://127.0.0.1:{wire.port}", 0))
        [one] = await wire.exchanges()
    limit = {"kind": "rate_limit", "tokens": f"{one.reply.input_tokens + 5}/1h"}
    said = await raised_by(client, limit, earlier=1)
    assert throttled in said and of_tokens in said, said


@pytest.mark.parametrize("client", [chat, messages])
async def test_an_sdk_waits_until_the_date(client):
    limit = {"kind": "rate_limit", "retry_after": "1s", "retry_after_as": "date", "times": 1}
    async with open_wire(limit, script=[Turn("fine")]) as wire:
        await trio.to_thread.run_sync(client(f"http://127.0.0.1:{wire.port}", 1))
        refused, retry = await wire.exchanges()
    assert retry.ok
    assert retry.request.at_ms - refused.request.at_ms >= 990
