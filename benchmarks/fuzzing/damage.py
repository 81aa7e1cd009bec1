"""Seeded damage to bytes and to JSON values."""

import json
from itertools import pairwise
from random import Random
from typing import Any

_SPLICES = [
    *(bytes([each]) for each in b"[]{}:,-#&*!|>'\"\t\n\r\\ %?/.$0\0\xff"),
    *(b"null", b"<<: ", b"${", b"1e999", b"nan", b"-1", b"[]", b"{}", b"\\ud800", b"**/", b"\r\n", b"~x/"),
    *(b"{sweep: [1]}", b"{sweep: each}", b"{search: {from: 0, to: 1e308, levels: 3}}", b"9" * 400),
    *(each.encode() for each in "\ufeff\u2028\x85\u0663\u0130"),
]
_ODD_VALUES = [
    *(None, True, False, 0, -1, 2, 1.5, 10**400, float("nan"), float("inf")),
    *("", "x", "\ud800", "a\r\nb: c", "模型", "\0", [], {}, [None], [[]], [{}], {"": {}}),
]
_DEEP = "<deep>"


def damaged(random: Random, data: bytes) -> bytes:
    for _ in range(random.choice((1, 1, 2, 4))):
        start, other = (random.randint(0, len(data)) for _ in range(2))
        splice = random.choice((random.choice(_SPLICES), random.choice(_SPLICES), b"", data[other:][:30]))
        data = data[:start] + splice + data[start + random.choice((0, 1, 3, 12)) :]
    return data


def with_another_value(random: Random, yaml_text: bytes) -> bytes:
    """Damage that mostly leaves the syntax whole, and so gets past the parser."""
    lines = yaml_text.split(b"\n")
    index = random.randrange(len(lines))
    value = random.choice((random.choice(_SPLICES), random.choice(lines).partition(b": ")[2]))
    lines[index] = lines[index].partition(b":")[0] + b": " + value
    return b"\n".join(lines)


def mangled(random: Random, value: Any) -> bytes:
    """The value as JSON, with a few of its parts dropped or of another type."""
    for _ in range(random.choice((1, 1, 2, 3))):
        value = _with_an_odd_part(random, value)
    depth = random.choice((50, 600, 5000))
    return json.dumps(value).replace(f'"{_DEEP}"', "[" * depth + "]" * depth).encode()


def _with_an_odd_part(random: Random, value: Any) -> Any:
    if not isinstance(value, dict | list) or not value or random.random() < 0.08:
        return random.choice([*_ODD_VALUES, _DEEP])
    copy = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.05:
        del copy[key]
    else:
        copy[key] = _with_an_odd_part(random, value[key])
    return copy


def chunks(random: Random, data: bytes) -> list[bytes]:
    cuts = sorted({0, len(data), *(random.randint(0, len(data)) for _ in range(random.randrange(12)))})
    return [data[start:end] for start, end in pairwise(cuts)]
