"""The parts of a request that may be data or noise: UUIDs, hidden values, and `key` or `token` in a query."""

import hashlib
import re
from collections.abc import Callable, Container, Iterable
from urllib.parse import quote

from hardknock_chaos.recordings.recording import LABEL, RecordedRequest
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH, REDACTED, found_label

SECRET = "<hk:secret>"
"""Stands for a parameter that is known to be a credential. Any value fits it."""
ID_PREFIX = "id"
UUID_BYTES = 36
_HIDDEN = re.compile(r"\[redacted(?:-[0-9a-f]{6})?\]")
_ESCAPED = re.compile(r"%5[Bb](redacted(?:-[0-9a-f]{6})?)%5[Dd]")
_URL = re.compile(r"\?[\w.-]+=[^\s\"'<>?]*")
_ANCHOR = 20
_HASH = re.compile(r"(?:\[redacted-|<hk:hash )([0-9a-f]{6})")
# It starts at the first hyphen, which is far quicker to look for than a hex digit.
_UUID_TAIL = re.compile(rb"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")


def for_id(uuid: str) -> str:
    """The hash that is stored for a UUID. The UUID itself may be a key."""
    return _digest(uuid.lower(), 8)


def for_parameter(value: str) -> str:
    """What is stored for a parameter. A long value gets a hash that is too short to confirm a guess."""
    if len(value) < MIN_SECRET_LENGTH or value == REDACTED:
        return value
    return f"<hk:hash {found[1] if (found := LABEL.fullmatch(value)) else _digest(value, 3)}>"


def label_for(value: str) -> str:
    """Stands for a parameter in a reply, so that the agent can ask for just that page or key."""
    return f"[redacted-{_digest(value, 3)}]"


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def ids_in(data: bytes) -> set[str]:
    """The hash of each UUID in the data."""
    return {
        for_id(data[found.end() - UUID_BYTES : found.end()].decode()) for found in _UUID_TAIL.finditer(data)
    }


def may_have_ids(text: str) -> bool:
    return _UUID_TAIL.search(text.encode(errors="replace")) is not None


def has_ids(request: RecordedRequest) -> bool:
    return any(name.startswith(ID_PREFIX) for name in request.details or ())


def fits(text: str, recorded: str) -> bool:
    """Whether a text equals a recorded one, in which each `[redacted]` stands for anything."""
    first, *others = recorded.split(REDACTED)
    if not others:
        return text == recorded
    if not text.startswith(first):
        return False
    rest = text.removeprefix(first)
    for part in others[:-1]:
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return rest.endswith(others[-1])


def with_plain_labels(text: str) -> str:
    """An agent that puts a label into a URL or a form escapes its brackets."""
    return _ESCAPED.sub(r"[\1]", text)


def with_labels_fit_for_urls(text: str) -> str:
    """Clients refuse brackets in a query, or take them for a pattern."""
    return _URL.sub(lambda url: _HIDDEN.sub(lambda found: quote(found[0]), url[0]), text)


def spells_out(text: str, recorded: str) -> bool:
    """Whether `text` is `recorded` with each label replaced by the value that the label stands for.

    That happens when only a later request of the recording showed the value to be a secret."""
    position = 0
    parts = LABEL.split(recorded)
    for before, hashed, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if not text.startswith(before, position):
            return False
        start, label = position + len(before), f"[redacted-{hashed}]"
        if text.startswith(label, start):
            position = start + len(label)
            continue
        position = text.find(after[:_ANCHOR], start + MIN_SECRET_LENGTH)
        if position < 0 or found_label(text[start:position], label_for) != label:
            return False
    return text[position:] == parts[-1]


def labels_in(text: str) -> set[str]:
    """The label of each value for which the text has a label or a hash."""
    return {f"[redacted-{each}]" for each in _HASH.findall(text)}


def hidden_in(text: str) -> list[str]:
    """Each label and `[redacted]`."""
    return _HIDDEN.findall(text)


def conflict(
    asked: RecordedRequest,
    recorded: RecordedRequest,
    alike: Callable[[], Iterable[RecordedRequest]],
    data_ids: Container[str],
) -> str | None:
    """How two requests with one `key` differ, if they do. `alike` are all that were recorded with it."""
    if asked.details is None or recorded.details is None or asked.details == recorded.details:
        return None
    for name in asked.details | recorded.details:
        ours, theirs = asked.details.get(name), recorded.details.get(name)
        if ours == theirs:
            continue
        if name.startswith(ID_PREFIX):
            if ours in data_ids or theirs in data_ids:
                return "has another UUID than the recording, and one of the two was given to the agent"
        elif not (ours and theirs and (SECRET in (ours, theirs) or _is_the_only(ours, name, alike))):
            return f"has {ours or 'nothing'} for `{name}` where the recording has {theirs or 'nothing'}"
    return None


def _is_the_only(value: str, name: str, alike: Callable[[], Iterable[RecordedRequest]]) -> bool:
    """A replayed stream gives the agent a bare `[redacted]` token. That matches if only one was recorded."""
    return value == REDACTED and len({(each.details or {}).get(name) for each in alike()} - {None}) == 1
