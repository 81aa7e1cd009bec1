"""What a reply says that it used, in any provider's words, and which calls cost anything."""

import re

from hardknock_chaos.protocols.dialect import Dialect, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import (
    Headers,
    JsonObject,
    Request,
    dig,
    header,
    objects,
    text_or_none,
)
from hardknock_chaos.protocols.models.base import count_or_none, total_or_none

# In each row, the counts that add up to a prompt. Only some providers count the cache apart.
_PROMPT = (
    ("prompt_tokens",),
    ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
    ("inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount"),
    ("promptTokenCount", "toolUsePromptTokenCount"),
    ("total_input_tokens",),
    ("prompt_eval_count",),
)
_OUTPUT = (
    *(("completion_tokens",), ("output_tokens",), ("outputTokens",), ("outputTokenCount",), ("eval_count",)),
    ("candidatesTokenCount", "thoughtsTokenCount"),
    ("total_output_tokens", "total_thought_tokens"),
)
_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount")
_DETAILS = ("prompt_tokens_details", "input_tokens_details")
_CACHE_READ = (
    *("cached_tokens", "cache_read_input_tokens", "cacheReadInputTokens", "cacheReadInputTokenCount"),
    *("cachedContentTokenCount", "total_cached_tokens", "prompt_cache_hit_tokens"),
)
_CACHE_WRITE = (
    *("cache_write_tokens", "cache_creation_input_tokens"),
    *("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
)
_PLACES = (
    *(("usage",), ("usageMetadata",), ("amazon-bedrock-invocationMetrics",), ("meta", "billed_units")),
    *((holder, "usage") for holder in ("response", "message", "metadata", "interaction", "x_groq")),
)
_BEDROCK_HEADERS = {
    "inputTokenCount": "x-amzn-bedrock-input-token-count",
    "outputTokenCount": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokenCount": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokenCount": "x-amzn-bedrock-cache-write-input-token-count",
}
_CHARGED_CALLS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
_FREE_PATH = re.compile(
    r"(?:count[-_]?tokens(?::rawPredict)?|input_tokens|(?:de)?tokenize|moderations|cancel|/api/show|/token)$"
    r"|/(?:files|uploads|conversations|assistants|traces|event_logging)(?:[/:]|$)"
    r"|/threads(?:/[^/]+/messages)?$",
    re.IGNORECASE,
)
_PROMPTS = ("messages", "prompt", "input", "contents")
_STORED_PROMPTS = ("previous_response_id", "conversation", "previous_interaction_id", "cachedContent")
_SETTINGS = ("generationConfig", "generation_config", "inferenceConfig", "textGenerationConfig", "options")
_OUTPUT_CAPS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"),
    *("max_new_tokens", "max_gen_len", "maxTokenCount", "num_predict"),
)
_CHOICES = ("n", "best_of", "candidateCount", "candidate_count")


def is_charged_for(request: Request, dialect: Dialect, info: RequestInfo) -> bool:
    """Whether the call costs money: any POST to a model's service does, unless it is known to be free."""
    if info.generates:
        return True
    if request.method != "POST":
        return False
    is_to_a_model = dialect.is_model or "OpenAI/" in (header(request.headers, "user-agent") or "")
    return is_to_a_model and not _FREE_PATH.search(request.path)


def looks_like_a_prompt(request: Request) -> bool:
    """Whether a call in no known protocol may be to a model."""
    has_one = request.method == "POST" and "model" in request.json and any(map(request.json.get, _PROMPTS))
    return has_one and not _FREE_PATH.search(request.path)


def most_input(request: Request) -> int | None:
    """A bound on a prompt's tokens, each of which is a byte or more. None if the request holds only part."""
    return None if any(map(request.json.get, _STORED_PROMPTS)) else len(request.body)


def most_output(request: Request) -> int | None:
    """The most tokens that a request lets the model write, in all its choices. None if it sets no cap."""
    holders = objects([request.json, *map(request.json.get, _SETTINGS)])

    def largest(keys: tuple[str, ...]) -> int:
        return max(count_or_none(each.get(key)) or 0 for each in holders for key in keys)

    return largest(_OUTPUT_CAPS) * (largest(_CHOICES) or 1) or None


def read_usage(usage: object, info: ReplyInfo) -> None:
    """Note the counts of a usage object. A stream's are cumulative, and a later event may leave some out."""
    if not isinstance(usage, dict):
        return
    prompt, output, total = _sum(usage, _PROMPT), _sum(usage, _OUTPUT), _first(usage, _TOTAL)
    if prompt is None and output is None:  # as for embeddings
        prompt = total
    if total is not None and prompt is not None and total - prompt > (output or 0):
        output = total - prompt  # xAI counts reasoning in the total alone
    info.input_tokens = _larger(info.input_tokens, prompt)
    info.output_tokens = _larger(info.output_tokens, output)
    counts = dict(usage)
    for key in _DETAILS:
        if isinstance(details := usage.get(key), dict):
            counts |= details
    info.cached_input_tokens = _larger(info.cached_input_tokens, _first(counts, _CACHE_READ))
    info.cache_write_tokens = max(info.cache_write_tokens, _first(counts, _CACHE_WRITE) or 0)
    if "cacheDetails" in usage or "cache_creation" in usage:
        info.cache_write_1h_tokens = max(info.cache_write_1h_tokens, _cached_for_an_hour(usage))
    if "server_tool_use" in usage:
        searches = count_or_none(dig(usage, "server_tool_use", "web_search_requests"))
        info.hosted_calls = max(info.hosted_calls, searches or 0)
    if iterations := objects(usage.get("iterations")):
        info.further_usage = [_used_in(each) for each in iterations if _is_counted_apart(each, info)]


def _cached_for_an_hour(usage: JsonObject) -> int:
    said = [each.get("inputTokens") for each in objects(usage.get("cacheDetails")) if each.get("ttl") == "1h"]
    said.append(dig(usage, "cache_creation", "ephemeral_1h_input_tokens"))
    return max(count_or_none(each) or 0 for each in said)


def _is_counted_apart(iteration: JsonObject, info: ReplyInfo) -> bool:
    """Anthropic's totals leave out compaction, an advisor, and a model that declined before its fallback."""
    if iteration.get("type") == "message":
        return bool(info.model) and iteration.get("model") not in (None, info.model)
    return iteration.get("type") != "fallback_message"


def _used_in(iteration: JsonObject) -> ReplyInfo:
    used = ReplyInfo(model=text_or_none(iteration.get("model")))
    read_usage({**iteration, "iterations": None}, used)
    return used


def read_any_usage(document: JsonObject, info: ReplyInfo) -> None:
    """Take in what a document of any model API says of its usage, and of the tools that the provider ran."""
    response = document.get("response") if isinstance(document.get("response"), dict) else document
    info.model = info.model or text_or_none(dig(response, "model"))
    for place in _PLACES:
        if place[0] in document:
            read_usage(dig(document, *place), info)
    if "eval_count" in document or "prompt_eval_count" in document:  # Ollama
        read_usage(document, info)
    calls = sum(item.get("type") in _CHARGED_CALLS for item in objects(dig(response, "output")))
    for candidate in objects(document.get("candidates")):
        queries = dig(candidate, "groundingMetadata", "webSearchQueries")
        calls += len(queries) if isinstance(queries, list) else 0
    info.hosted_calls = max(info.hosted_calls, calls)


def read_usage_headers(headers: Headers, info: ReplyInfo) -> None:
    """Bedrock's InvokeModel counts every model's tokens in headers."""
    said = {name: header(headers, key) or "" for name, key in _BEDROCK_HEADERS.items()}
    read_usage({name: int(text) for name, text in said.items() if re.fullmatch("[0-9]{1,12}", text)}, info)


def _sum(usage: JsonObject, rows: tuple[tuple[str, ...], ...]) -> int | None:
    for row in rows:
        if not usage.keys().isdisjoint(row) and (total := total_or_none(usage, *row)) is not None:
            return total
    return None


def _first(usage: JsonObject, keys: tuple[str, ...]) -> int | None:
    for key in keys:
        if key in usage and (count := count_or_none(usage[key])) is not None:
            return count
    return None


def _larger(old: int | None, new: int | None) -> int | None:
    return old if new is None else max(old or 0, new)
