"""What the gateway presents in the place of a credential or a session that has died."""

from collections.abc import Awaitable, Callable

import trio

_MAX_KEPT = 256


class Renewals:
    def __init__(self) -> None:
        self._current: dict[str, str] = {}
        self._turn = trio.Lock()
        self._tries = 0
        self._last_tried: str | None = None

    def current(self, original: str) -> str:
        return self._current.get(original, original)

    async def renew(self, original: str, dead: str, obtain: Callable[[], Awaitable[str | None]]) -> bool:
        """Whether there is now another than `dead`. Requests that fail together share one try."""
        tries = self._tries
        async with self._turn:
            was_just_tried = self._tries != tries and self._last_tried == dead
            if self.current(original) == dead and not was_just_tried:
                fresh = await obtain()
                self._tries, self._last_tried = self._tries + 1, dead
                if fresh:
                    self._current.pop(original, None)
                    self._current[original] = fresh
                if len(self._current) > _MAX_KEPT:
                    del self._current[next(iter(self._current))]
            return self.current(original) != dead
