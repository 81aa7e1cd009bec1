"""Which of many secrets may be in some data. An agent that signs its requests makes one with each."""

import sys
from collections.abc import Collection

_WORD = 8


class Sieve:
    """An index of secrets, which is searched in one pass over the data however many there are.

    Wherever a spelling lies, one of its last eight words of 8 bytes is at a multiple of 8 in the data."""

    def __init__(self) -> None:
        self._by_word: dict[int, list[str]] = {}
        self._too_short: set[str] = set()

    def add(self, secret: str, forms: Collection[bytes]) -> None:
        if any(len(form) < 2 * _WORD for form in forms):
            self._too_short.add(secret)
            return
        for word in _last_words(forms):
            self._by_word.setdefault(word, []).append(secret)

    def remove(self, secret: str, forms: Collection[bytes]) -> None:
        self._too_short.discard(secret)
        for word in _last_words(forms):
            if others := [each for each in self._by_word.pop(word, ()) if each != secret]:
                self._by_word[word] = others

    def candidates(self, data: bytes) -> set[str]:
        aligned = memoryview(data)[: len(data) // _WORD * _WORD].cast("Q")
        return self._too_short.union(
            *map(self._by_word.__getitem__, {*filter(self._by_word.__contains__, aligned)})
        )


def _last_words(forms: Collection[bytes]) -> set[int]:
    tails = (form[-2 * _WORD :] for form in forms)
    return {int.from_bytes(tail[at : at + _WORD], sys.byteorder) for tail in tails for at in range(_WORD)}
