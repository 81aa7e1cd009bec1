"""Decides from an Inspect sample's scores whether it was solved."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

_WORDS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def verdict(scores: Mapping[str, Mapping[str, Any]]) -> tuple[str, str]:
    """Every value of every score must be full marks. Each score has an `error`, or else a `value`."""
    doubts = []
    for name, score in scores.items():
        if "error" in score:
            doubts.append(f"The scorer {name} failed: {score['error']}")
            continue
        for label, value in _values(name, score["value"]):
            share = _share(value)
            if share is None:
                doubts.append(
                    f"The scorer {label} gave {value!r}, which is not C, P, I, true, false or 0 to 1."
                )
            elif share < 1:
                return "rejected", f"The scorer {label} gave {value!r}. {score.get('explanation') or ''}"
    if doubts or not scores:
        return "not judged", doubts[0] if doubts else "No scorer ran."
    return "accepted", ""


def _values(label: str, value: Any) -> Iterator[tuple[str, Any]]:
    if value and isinstance(value, (dict, list)):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield f"{label}.{key}", each
    else:
        yield label, value


def _share(value: Any) -> float | None:
    """None for a value on some other scale, where it is not known what is good."""
    if isinstance(value, str):
        value = _WORDS.get(value, _WORDS.get(value.lower(), value))
    try:
        share = float(value)
    except (TypeError, ValueError):
        return None
    return share if 0 <= share <= 1 else None
