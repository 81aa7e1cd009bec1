"""Telling whether a model call asks again what a spoiled one asked, of any model on any service."""

from collections.abc import Iterator

from hardknock_chaos.protocols.call import Call

_MAX_KEPT = 64
# In the order of a conversation, for every provider.
_KEYS = (
    *("system", "systemInstruction", "instructions", "messages", "contents", "input"),
    *("content", "parts", "text", "output"),
)
_DEEPEST = 8


class OpenQuestions:
    """A question is known by its first text, usually the system prompt, and by its last."""

    def __init__(self) -> None:
        self._ends: dict[int, list[str]] = {}

    def add(self, call: Call) -> None:
        texts = list(_texts(call.request.json))
        self._ends[call.id] = texts[:1] + texts[-1:]
        if len(self._ends) > _MAX_KEPT:
            del self._ends[next(iter(self._ends))]

    def restated_by(self, call: Call) -> list[int]:
        if not self._ends:
            return []
        said = "\n".join(_texts(call.request.json))
        return [request for request, ends in self._ends.items() if all(text in said for text in ends)]

    def close(self, *requests: int) -> None:
        for request in requests:
            self._ends.pop(request, None)


def _texts(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and depth < _DEEPEST:
        for part in value if isinstance(value, list) else map(value.get, _KEYS):
            yield from _texts(part, depth + 1)
