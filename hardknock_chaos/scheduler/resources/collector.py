"""Python's garbage collector stops every gateway while it runs, so its pauses are kept short."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MAX_UNSEEN = 700


@contextmanager
def brief_collections() -> Iterator[None]:
    """What exists by now is mostly modules, and one search of those takes some 80 ms."""
    young, *older = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(min(young, _MAX_UNSEEN), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
        gc.unfreeze()
