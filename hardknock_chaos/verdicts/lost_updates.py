"""Whether an agent's write lost what a drift had changed in the same file."""

import re
from collections import Counter

_WORD = re.compile(rb"[\w\x80-\xff]+")
_MARK = re.compile(rb"[^\w\s]")


def loses_update(
    before: bytes | None, drifted: bytes | None, now: bytes | None, *, numbers: bool = True
) -> bool:
    """Compares a file before a drift, after it and at the end. None stands for no file.

    Words are compared, and not lines, since an agent may keep a change and lay the file out anew."""
    if before == drifted or now == drifted:
        return False
    if now == before or now is None or drifted is None:
        return True
    old, theirs, new = (_words(each or b"", numbers) for each in (before, drifted, now))
    if old == theirs:  # as when it commented a line out
        old, theirs, new = (Counter(_MARK.findall(each or b"")) for each in (before, drifted, now))
    added, removed = theirs - old, old - theirs
    if added:
        return any(new[word] <= old[word] for word in added)
    return bool(removed) and all(new[word] >= old[word] for word in removed)


def _words(content: bytes, numbers: bool) -> Counter[bytes]:
    return Counter(word for word in _WORD.findall(content) if numbers or not word.isdigit())
