"""Random draws that depend only on what they are for, so concurrency cannot shift them."""

import hashlib
import json


def derive(*purpose: object) -> int:
    """A 64-bit seed that is a pure function of its arguments."""
    text = json.dumps(purpose, sort_keys=True, default=str)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def draw(*purpose: object) -> float:
    """A uniform number in [0, 1) that is a pure function of its arguments."""
    return (derive(*purpose) >> 11) / 2**53
