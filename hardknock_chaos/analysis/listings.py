"""Short listings of many files, and the differences between two of them.

A folder's hash is the sum of its files', so two listings compare even if one has a folder's files by name."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal

How = Literal["changed", "added", "removed"]
EVERY_FILE = "./"
_DIGITS = 10
_DEEPEST = 8


def listing_of(files: Sequence[tuple[str, str]], most: int, always: Collection[str] = ()) -> dict[str, str]:
    """From paths with the hashes of their contents. Beyond `most`, folders stand for all but `always`."""
    others = [path for path, _ in files if path not in always]
    depth = None
    if len(others) > most:
        fitting = takewhile(lambda at: len({_cut(path, at) for path in others}) <= most, range(_DEEPEST))
        depth = max(fitting)
    hashes = (
        (path if path in always else _cut(path, depth), hashlib.sha256(f"{path} {blob}".encode()).hexdigest())
        for path, blob in files
    )
    return dict(sorted(_sums(hashes).items()))


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[tuple[str, How]]:
    folders = sorted(filter(is_folder, {*before, *after}), key=lambda each: (each != EVERY_FILE, len(each)))
    in_both = before.keys() & after.keys()

    def counted_under(path: str) -> str:
        """A folder that only one listing has takes in all that the other has there."""
        around = [each for each in folders if holds(each, path) and each != path]
        if path in in_both and not (is_folder(path) and not in_both.issuperset(around)):
            return path
        return around[0] if around else path

    old, new = (_sums((counted_under(path), it) for path, it in side.items()) for side in (before, after))
    for path in sorted(old | new):
        if old.get(path) != new.get(path):
            yield path, "added" if path not in old else "removed" if path not in new else "changed"


def is_folder(path: str) -> bool:
    return path.endswith("/")


def holds(entry: str, path: str) -> bool:
    return entry in (path, EVERY_FILE) or (is_folder(entry) and path.startswith(entry))


def _cut(path: str, depth: int | None) -> str:
    parts = path.split("/")
    if depth is None or len(parts) <= depth:
        return path
    return "".join(f"{each}/" for each in parts[:depth]) or EVERY_FILE


def _sums(hashes: Iterable[tuple[str, str]]) -> dict[str, str]:
    sums = Counter[str]()
    for path, hash in hashes:
        with suppress(ValueError):  # A baseline may have been edited by hand.
            sums[path] += int(hash[:_DIGITS], 16)
    return {path: f"{total % 16**_DIGITS:0{_DIGITS}x}" for path, total in sums.items()}
