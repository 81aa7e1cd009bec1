"""Which of the user's variables the agent is given."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from hardknock_chaos.gateway.net.dialer import TRUST_VARIABLES

_OF_THE_SHELL = re.compile(
    # Every trial has the first few anyway, or has its own.
    r"PATH|LANG|LANGUAGE|TZ|LC_\w+|TMPDIR|HK_\w*|HARDKNOCK_CHAOS_\w+|(?i:(?:https?|all|no)_proxy)"
    r"|_|PWD|OLDPWD|SHLVL|PS[1-4]|PROMPT_COMMAND|HIST\w+|LS_?COLORS|COLUMNS|LINES|VIRTUAL_ENV\w*"
)
_OF_A_LIBRARY = re.compile(
    r"^(?:OPENAI|ANTHROPIC|GEMINI|GOOGLE_(?:API|GENAI|CLOUD)|AZURE_(?:OPENAI|API)|LITELLM|LANG(?:CHAIN|GRAPH|SMITH)"
    r"|PYDANTIC|MSWEA|MCP|AI_SDK)_|^(?:PYTHONPATH|NODE_OPTIONS|NODE_PATH|NODE_ENV)$"
)
_ABOUT_FAILURE = re.compile(r"RETR[YI]|TIMEOUT|BACKOFF|ATTEMPTS|FALLBACK")
_OF_AN_INSTALLER = re.compile(r"(?i:pip|uv|npm_config|yarn|cargo|conda|poetry|git)_")


def offered(environment: Mapping[str, str]) -> list[str]:
    """The variables of the recorded run: all but those that describe the shell, or that a trial sets."""
    return sorted(
        name
        for name in environment
        if name.isidentifier() and not _OF_THE_SHELL.fullmatch(name) and name not in TRUST_VARIABLES
    )


def likely_read(names: Iterable[str], source: str) -> list[str]:
    """Those that the project's code names, and those that tell a library how to behave. A replay with no
    fault cannot show that a number of retries is needed, so such a variable is always kept."""
    words = set(re.findall(r"\w+", source))
    # A settings class reads `shop_url` from SHOP_URL. A name of one word, such as `home`, is just a word.
    words |= {word.upper() for word in words if "_" in word}
    return [
        name
        for name in names
        if name in words
        or _OF_A_LIBRARY.search(name)
        or (_ABOUT_FAILURE.search(name) and not _OF_AN_INSTALLER.match(name))
    ]


def needed(given: Sequence[str], others: Sequence[str], works: Callable[[Sequence[str]], bool]) -> list[str]:
    """The fewest of `others` with which `given` works, by halving. It works with all, and not with none."""
    if len(others) <= 1:
        return list(others)
    first, second = others[: len(others) // 2], others[len(others) // 2 :]
    for half in (first, second):
        if works([*given, *half]):
            return needed(given, half, works)
    of_first = needed([*given, *second], first, works)
    return [*of_first, *needed([*given, *of_first], second, works)]
