"""Plain text that is safe to show: no name, output or reason can act on a terminal."""

import re

# Control characters, line separators, direction overrides, and the surrogates of undecodable bytes.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """The text with each unsafe character spelt out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text).expandtabs(4)


def safe_lines(text: str) -> list[str]:
    return [one_line(line) for line in re.split(r"\r?\n", text.rstrip("\r\n"))] if text else []


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def shortened(name: str, length: int) -> str:
    """A long name without its middle, since long names often differ only at the end."""
    return name if len(name) <= length else f"{name[: length // 2]}...{name[-(length // 2) :]}"


def with_fix(text: str, fix: str | None) -> str:
    if not fix:
        return text
    return f"{text} {fix}" if text.endswith(("?", "!")) else f"{text.rstrip('.')}. {fix}"


def jsonable(value: object) -> object:
    """The `default` of `json.dump`: a record's fields, or else the value as text."""
    return value.model_dump() if hasattr(value, "model_dump") else str(value)
