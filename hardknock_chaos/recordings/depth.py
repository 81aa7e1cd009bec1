"""The limit on nested JSON. A body that nests deeper is recorded and matched as plain text."""

from typing import Any

MAX_JSON_DEPTH = 100


def nests_deeper(value: Any, depth: int) -> bool:
    level = [value]
    for _ in range(depth + 1):
        if not (holders := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [item for each in holders for item in (each.values() if isinstance(each, dict) else each)]
    return True
