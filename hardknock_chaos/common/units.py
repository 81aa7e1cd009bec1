"""Amounts as people read and write them. A duration is seconds in memory, and has a unit in text."""

import re
from collections.abc import Sequence

_MAX_NAMED = 3
_UNITS = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
}
_BYTES = {"GB": 2**30, "MB": 2**20, "KB": 2**10, "B": 1}
_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def parse_duration(text: str) -> float:
    """Seconds in a text such as `250ms`, `1.5s` or `1m30s`. ValueError holds the cause, then the fix."""
    rest = text.strip().lower()
    if re.fullmatch(_NUMBER, rest):
        if float(rest) == 0:
            return 0.0
        raise ValueError(f"the duration {rest} has no unit\nDid you mean {rest}s or {rest}ms?")
    if re.search(r"[0-9],[0-9]", rest):
        raise ValueError(f"the comma in '{text}' is ambiguous\nWrite 1.5s for a fraction, or 1500ms.")
    seconds, previous_unit = 0.0, float("inf")
    while (part := _PART.match(rest)) and (unit := _UNITS.get(part[2], previous_unit)) < previous_unit:
        seconds += float(part[1]) * unit
        rest, previous_unit = rest[part.end() :], unit
    if rest or not text.strip():
        raise ValueError(f"'{text}' is not a duration\nWrite it like 250ms, 1.5s, 2m, 1h or 1m30s.")
    return round(seconds, 9)


def exact_duration(seconds: float) -> str:
    """A text that `parse_duration` reads back to the microsecond, in the largest unit that fits."""
    for unit, size in (("h", 3600), ("m", 60)):
        if seconds >= size and seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    number, unit = (f"{seconds:.6f}", "s") if seconds >= 1 else (f"{seconds * 1000:.3f}", "ms")
    return number.rstrip("0").rstrip(".") + unit


def readable_duration(seconds: float) -> str:
    """As exact as `exact_duration`, but in several units where one would take a large number: 31m19s."""
    size = 3600 if seconds > 3600 else 60
    if seconds <= 120 or seconds % size == 0 or (seconds < 7200 and seconds % 60 == 0):
        return exact_duration(seconds)
    return exact_duration(seconds - seconds % size) + readable_duration(round(seconds % size, 6))


def rough_duration(seconds: float) -> str:
    """A measured time, to the precision that a reader cares about."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02d}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02d}m"


def parse_size(text: str) -> int:
    """Bytes in a text such as `4KB` or `1.5MB`, where a KB is 1,024. A bare number is bytes."""
    found = re.fullmatch(rf"({_NUMBER})\s*(?:([kmg])i?)?b?", text.strip().lower())
    if not found or (not found[2] and "." in found[1]):
        raise ValueError(f"'{text}' is not a size\nWrite it like 500B, 4KB or 1.5MB.")
    return round(float(found[1]) * _BYTES[f"{(found[2] or '').upper()}B"])


def exact_size(size: int) -> str:
    """A text that `parse_size` reads back, in the largest unit that fits."""
    unit = next((unit for unit, each in _BYTES.items() if size >= each and size % each == 0), "B")
    return f"{size // _BYTES[unit]}{unit}"


def counted(count: int | str, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as "2 trials". `count` may be a ladder's text, such as "up to 4"."""
    return f"{count} {noun if count in (1, '1') else plural or noun + 's'}"


def ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def a_few_of(names: Sequence[str]) -> str:
    rest = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")
