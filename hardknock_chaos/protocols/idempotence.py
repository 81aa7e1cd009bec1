"""What a request's own form says about sending it twice."""

import re

from hardknock_chaos.protocols.messages import JsonObject, Request, dig, header, objects
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES

# The tools that the agent runs itself, or that only read. A type that is not known here may act.
_QUIET_TYPE = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|image_generation|advisor_\d+|(bash|memory)_\d+"
    r"|(computer|text_editor|web_fetch|(web|file|tool|x|browser)_search)(_\w+)?"
)
# Gemini's tools have no type: each key is one.
_QUIET_KEY = re.compile(
    r"functiondeclarations|computeruse|urlcontext|googlemaps|\w*(search|retrieval)", re.IGNORECASE
)


def acts_at_the_provider(body: JsonObject) -> bool:
    """Whether a generation does more at the provider than give a reply, and so must not be sent twice."""
    if body.get("mcp_servers") or body.get("container"):
        return True
    # Responses adds each turn to a `conversation`, and a stored `prompt` has tools that no request shows.
    if "messages" not in body and (body.get("conversation") or dig(body, "prompt", "id")):
        return True
    items = objects(body.get("input"))
    if any(item.get("type") == "mcp_approval_response" and item.get("approve") for item in items):
        return True
    listed = (holder.get("tools") for holder in (body, *items) if holder.get("type") != "mcp_list_tools")
    return any(_acts(tool) for each in listed for tool in objects([each] if isinstance(each, dict) else each))


def _acts(tool: JsonObject) -> bool:
    match tool.get("type"):
        case None:
            is_the_agents = "name" in tool or "function" in tool
            return not is_the_agents and not all(_QUIET_KEY.fullmatch(key.replace("_", "")) for key in tool)
        case "mcp":
            return tool.get("require_approval") != "always"
        case "shell":
            return dig(tool, "environment", "type") not in (None, "local")
        case kind:
            return not _QUIET_TYPE.fullmatch(str(kind))


_IDEMPOTENT_METHODS = ("PUT", "DELETE", "TRACE", "PROPFIND", "QUERY", "REPORT", "SEARCH")
_READING_PATH = re.compile(
    r"[/:](_?m?search|_?count|lookup|embed|embeddings|rerank|moderations|tokenize|git-upload-pack"
    r"|embedContent|batchEmbedContents|(stream)?rawPredict|converse(-stream)?)/?$",
    re.IGNORECASE,
)
_LOGIN_PATH = re.compile(
    r"/((log|sign)[_-]?in|authenticate|o?auth/(token|refresh)|token/refresh)/?$", re.IGNORECASE
)
_GRAPHQL_QUERY = re.compile(r"(\s|#.*\n)*+(\{|query\b|fragment\b)")
_WRITING_QUERY = re.compile(rb"(?i)mutation|insert|upsert|update|delete|create|merge|alter|drop|call|exec")
_READING_TOOL = re.compile(r"(get|list|read|search|lookup|describe)(?![a-z])")
_DOES_MORE = re.compile(r"[_-](and|or|next)([_-]|$)|[a-z](And|Or|Next)(?![a-z])")

_READING_PROGRAMS = {"cat", "diff", "grep", "head", "jq", "ls", "rg", "stat", "tail", "wc"}
_READING_WORDS = {"describe", "diff", "get", "list", "log", "logs", "ls", "search", "show", "status", "view"}
_WRITING_WORDS = {"add", "append", "commit", "create", "exec", "new", "post", "run", "send", "set"}
_IDEMPOTENT_IN_GIT = {
    *("blame", "cat-file", "grep", "ls-files", "ls-remote", "ls-tree", "rev-list", "rev-parse"),
    *("describe", "diff", "log", "show", "status", "add", "clone", "fetch", "pull", "push"),
}
_CURL_SENDS = re.compile(r"-[a-zA-Z]*[dFTXK]|--(data|form|json|upload-file|request|config)")

_KEY_NAME = r"idempotency[_-]?(?:key|token|id)|client[_-]?(?:request[_-]?)?token|dedup\w{0,8}[_-]?(?:id|key)"
_KEY_HEADER = re.compile(rf"(?:x-)?(?:{_KEY_NAME})|paypal-request-id|repeatability-request-id", re.IGNORECASE)
_KEY_FIELD = re.compile(rf"""(?:{_KEY_NAME})[\\"']*(?:\s*[:=]\s*|\0)[\\"']*([\w.:/+%-]+)""".encode())
_MAX_SEARCHED_BYTES = 2**16
_RETRY_COUNT = re.compile(r"[0-9]{1,6}")
_AWS_ATTEMPT = re.compile(r"\battempt=([0-9]{1,6})")


def is_idempotent_over_http(request: Request) -> bool:
    """Whether the method is idempotent, or the request asks only for a token, a search or a generation."""
    body = request.json
    if request.method in _IDEMPOTENT_METHODS or _READING_PATH.search(request.path):
        return True
    if "grant_type" in body or b"&grant_type=" in b"&" + request.body[:MAX_OAUTH_BYTES]:
        return True
    if _LOGIN_PATH.search(request.path) or ("password" in body and "/session" in request.path):
        return True
    if "model" in body and ("messages" in body or "prompt" in body):
        return True
    if isinstance(query := body.get("query"), str) and _GRAPHQL_QUERY.match(query):
        return not re.search(r"\bmutation\b", query)
    return request.path.endswith(("/query", ":query")) and not _WRITING_QUERY.search(request.body)


def is_reading_tool(name: str) -> bool:
    """Whether the name is of a tool that only reads: `get_order`, but not `get_or_create_order`."""
    return bool(_READING_TOOL.match(name)) and not _DOES_MORE.search(name)


def is_idempotent_run(program: str, subcommand: str, arguments: list[str]) -> bool:
    if program == "git":
        return subcommand in _IDEMPOTENT_IN_GIT
    if program == "curl":
        return not any(map(_CURL_SENDS.match, arguments))
    if program in _READING_PROGRAMS or subcommand in _READING_WORDS:
        return True
    # As in `gh pr view` and `aws s3 ls`.
    is_a_noun = len(arguments) > 1 and arguments[0].isalnum() and arguments[0] not in _WRITING_WORDS
    return is_a_noun and arguments[1] in _READING_WORDS


def idempotency_key(request: Request) -> str | None:
    """The request's key, from a header, or else from the query, the body or a program's arguments."""
    for name, value in request.headers:
        if value and _KEY_HEADER.fullmatch(name):
            return value
    fields = request.target.encode(errors="replace") + b" " + request.body[:_MAX_SEARCHED_BYTES]
    lowered = fields.lower()
    if not (b"idempotency" in lowered or b"token" in lowered or b"dedup" in lowered):
        return None  # far quicker than the pattern
    found = _KEY_FIELD.search(lowered)
    return fields[found.start(1) : found.end(1)].decode() if found and found[1] != b"null" else None


def sdk_attempt(request: Request) -> int | None:
    """The client library's own count of its attempts, from 1. OpenAI's, Anthropic's and AWS's send one."""
    if found := _RETRY_COUNT.fullmatch(header(request.headers, "x-stainless-retry-count") or ""):
        return int(found[0]) + 1
    found = _AWS_ATTEMPT.search(header(request.headers, "amz-sdk-request") or "")
    return int(found[1]) if found else None
