"""What a request's own form says about sending it twice."""

import re

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES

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
_LONGEST_SEARCHED = 2**16


def is_idempotent_over_http(request: Request) -> bool:
    """By its method, or because it only asks for a token, a search, a query's result or a model's answer."""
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
    """`get_order` is, and `get_or_create_order` is not."""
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
    """From a header, or else from a field of the query, the body or a program's arguments."""
    for name, value in request.headers:
        if value and _KEY_HEADER.fullmatch(name):
            return value
    fields = request.target.encode(errors="replace") + b" " + request.body[:_LONGEST_SEARCHED]
    lowered = fields.lower()
    if not (b"idempotency" in lowered or b"token" in lowered or b"dedup" in lowered):
        return None  # far quicker than the pattern
    found = _KEY_FIELD.search(lowered)
    return fields[found.start(1) : found.end(1)].decode() if found and found[1] != b"null" else None
