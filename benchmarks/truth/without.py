"""The product with one of its rules taken out, to show that the suite can fail."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

RULES: dict[str, Callable[[], AbstractContextManager[object]]] = {}


def taken_out(rule: str | None) -> AbstractContextManager[object]:
    return RULES[rule]() if rule else nullcontext()
