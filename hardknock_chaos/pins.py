"""How the pins of two runs differ."""

from collections.abc import Iterator, Mapping
from typing import Any

from hardknock_chaos.results import Record

Pins = dict[str, Any]


class PinChange(Record):
    pin: str
    """Such as `tree`, `settings.profiles.throttled` or `agents.naive.version`."""
    before: Any
    after: Any


def pin_changes(before: Pins, after: Pins) -> list[PinChange]:
    """The hash of the whole campaign is left out, since `settings` says which part changed."""
    old, new = dict(_flat(before)), dict(_flat(after))
    return [
        PinChange(pin=pin, before=old.get(pin), after=new.get(pin))
        for pin in old | new
        if old.get(pin) != new.get(pin) and pin != "campaign"
    ]


def _flat(pins: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in pins.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
