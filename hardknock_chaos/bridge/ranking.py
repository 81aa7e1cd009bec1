"""Orders lessons and reflexes by how well they answer a query."""

import json
import re
from collections.abc import Sequence
from math import log

from hardknock_chaos.bridge.answers import Answer

_FILLER = {"a", "an", "and", "at", "for", "i", "in", "is", "it", "of", "on", "the", "to", "with"}
_KINDRED = (
    {"429", "rate", "ratelimiterror", "throttled", "throttling", "quota"},
    {"401", "403", "unauthorized", "credentials", "expired", "authenticationerror"},
    {"500", "502", "503", "529", "unavailable", "overloaded", "internalservererror"},
    {"timeout", "timed", "stall", "latency", "slow", "hangs", "apitimeouterror"},
    {"reset", "connection", "disconnect", "cut", "lost", "apiconnectionerror"},
    {"corrupt", "malformed", "truncated", "jsondecodeerror"},
)


def ranked(entries: Sequence[Answer], query: str) -> list[Answer]:
    """What still stands comes first; then the best match, in which rare words count most."""
    typed = _words(query)
    wanted = typed.union(*(group for group in _KINDRED if group & typed))
    texts = ([value for value in each.values() if isinstance(value, str)] for each in entries)
    matches = [wanted & _words(json.dumps(text, ensure_ascii=False)) for text in texts]
    weights = {
        word: log(1 + len(entries) / sum(word in each for each in matches)) * (1 if word in typed else 0.5)
        for word in set().union(*matches)
    }
    found = [
        (entry, sum(weights[word] for word in words))
        for entry, words in zip(entries, matches, strict=True)
        if words or not typed
    ]

    def rank(scored: tuple[Answer, float]) -> tuple[object, ...]:
        entry, score = scored
        is_out = entry["stale"] or entry["contradicted"]
        return is_out, -score, entry.get("status") != "supported", -entry.get("trials_for", 0)

    return [entry for entry, _ in sorted(found, key=rank)]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower())) - _FILLER
