"""What keeps a generation within a known cost, and free of any other effect."""

import re

from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import JsonObject, Request, encode_json, objects
from hardknock_chaos.protocols.models.usage import most_input, most_output

_AGENTS_OWN_TYPE = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|(bash|memory|computer|text_editor)_\d+"
)
_DECLARATIONS = {"functionDeclarations", "function_declarations"}
_PAID_EXTRAS = ("background", "web_search_options", "search_parameters", "plugins", "audio", "prediction")
_STANDARD_TIERS = (None, "auto", "default", "flex", "standard", "standard_only")
# What the provider fetches, and pictures and documents, which may count as more tokens than they have bytes.
_NOT_TEXT = re.compile(
    rb'"(?:file_?(?:id|ur[il]|data)|s3Location|item_reference|image_url|inline_?data)"|"source": ?\{',
    re.IGNORECASE,
)
_PROVIDERS_OWN_TOKENS = 2000  # such as the instructions that come with tools
_OF_OPENAI = re.compile(r"gpt-|o\d")


def only_generates(call: Call) -> bool:
    """Whether the provider would write a reply and do nothing more, for the standard price of its tokens."""
    body = call.request.json
    if not (call.info.generates and call.info.harmless) or any(
        body.get(key) not in (None, False) for key in _PAID_EXTRAS
    ):
        return False
    if body.get("service_tier") not in _STANDARD_TIERS or body.get("speed") not in _STANDARD_TIERS:
        return False
    listed = (
        holder.get("tools")
        for holder in (body, *objects([body.get("toolConfig")]), *objects(body.get("input")))
    )
    tools = (tool for each in listed for tool in objects([each] if isinstance(each, dict) else each))
    return all(map(_is_the_agents, tools))


def _is_the_agents(tool: JsonObject) -> bool:
    if kind := tool.get("type"):
        return _AGENTS_OWN_TYPE.fullmatch(str(kind)) is not None
    return "name" in tool or "function" in tool or tool.keys() <= {*_DECLARATIONS, "toolSpec", "cachePoint"}


def most_prompt_tokens(request: Request) -> int | None:
    """A bound on the prompt. None unless it is all text, and all in the request."""
    text = encode_json(request.json)
    if most_input(request) is None or _NOT_TEXT.search(text):
        return None
    return len(text) + _PROVIDERS_OWN_TOKENS


def with_a_maximum(call: Call, tokens: int) -> Request:
    """The request with a maximum of output tokens, if it had none and the key for that is known."""
    request, body = call.request, call.request.json
    if most_output(request):
        return request
    if call.dialect.name == "openai":
        # OpenAI's newer models refuse the old name, and not every other provider knows the new one.
        is_openai = _OF_OPENAI.match(call.info.model or "") or "/deployments/" in request.path
        in_a_chat = "max_completion_tokens" if is_openai else "max_tokens"
        return request.with_json(body | {in_a_chat if "messages" in body else "max_output_tokens": tokens})
    if "contents" in body:
        holder, key = (
            "generation_config" if "generation_config" in body else "generationConfig",
            "maxOutputTokens",
        )
    elif "/converse" in request.path:
        holder, key = "inferenceConfig", "maxTokens"
    else:
        return request
    settings = next(iter(objects([body.get(holder)])), {})
    return request.with_json(body | {holder: settings | {key: tokens}})
