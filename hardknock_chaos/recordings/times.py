"""Readings of the trial's own clock. Any other time is data, and must match."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache

NOW, TODAY, ELAPSED = "<hk:now>", "<hk:today>", "<hk:elapsed>"
_SLACK = 60.0  # a time without seconds is up to a minute behind

_DIGIT = re.compile(r"\d")
_ISO = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(r"(?<![\w.])\d{10}(?:\.\d+|\d{3}|\d{6}|\d{9})?(?!\w)")
_STOPWATCH = re.compile(
    r'(Wall time:? |"(?:duration|wall_time)_seconds": ?'
    r"|\bRan \d+ tests? in |\b\d+ (?:passed|failed|skipped|warnings?) in )"
    r"\d+(?:\.\d+)?(?:e-?\d+)?"
)
_CLOCK = r"\d\d:\d\d:\d\d"


@dataclass(frozen=True)
class TimeSpan:
    """The time from the start of a trial to a request, in seconds since 1970."""

    start: float
    end: float

    def holds(self, time: float) -> bool:
        return self.start - _SLACK <= time <= self.end + _SLACK

    def holds_count(self, count: float) -> bool:
        """Whether a number is a time during the trial in seconds, or in milli-, micro- or nanoseconds."""
        return any(map(self.holds, _as_times(count)))


def _as_times(count: float) -> list[float]:
    return [count / 1000**power for power in range(4)] if 0 < count < 1e20 else []


class Times:
    """Replaces the readings of the trial's clock in a text with marks."""

    def __init__(self, span: TimeSpan) -> None:
        self._span = span
        self._next = math.inf
        zones = (UTC, None)
        self.days = frozenset(
            datetime.fromtimestamp(at, zone).date() for at in (span.start, span.end) for zone in zones
        )
        self._stamp, self._today = _patterns_for(self.days)

    def mark(self, text: str) -> str:
        if not _DIGIT.search(text):
            return text
        text = _ISO.sub(lambda found: NOW if self._is_now(found[0]) else found[0], text)
        text = _EPOCH.sub(lambda found: NOW if self.is_reading(float(found[0])) else found[0], text)
        text = self._today.sub(TODAY, self._stamp.sub(NOW, text))
        return _STOPWATCH.sub(rf"\1{ELAPSED}", text)

    def is_reading(self, count: float) -> bool:
        """Whether a number is a time during the trial."""
        return any(map(self._holds, _as_times(count)))

    def take_expiry(self) -> float:
        """When the trial will reach the first of the future times that were met since the last call.

        Until then, and on the same `days`, those texts would be marked as they were."""
        expiry, self._next = self._next - _SLACK, math.inf
        return expiry

    def _holds(self, time: float) -> bool:
        if time > self._span.end + _SLACK:
            self._next = min(self._next, time)
        return self._span.holds(time)

    def _is_now(self, text: str) -> bool:
        try:
            parsed = datetime.fromisoformat(text)
            readings = (parsed, parsed.replace(tzinfo=parsed.tzinfo or UTC))
            return any(self._holds(reading.timestamp()) for reading in readings)
        except (ValueError, OverflowError):
            return False


@lru_cache(maxsize=8)
def _patterns_for(days: frozenset[date]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For a time on one of the days, and for the day alone."""
    # As `date`, HTTP and `ls -l` write them. A worktree's files are older than the trial.
    stamps = {
        form
        for day in days
        for form in (
            rf"{day:%a %b} +0?{day.day} {_CLOCK}(?: \S+)? {day.year}",
            rf"{day:%a, %d %b %Y} {_CLOCK} GMT",
            rf"{day:%b} +{day.day} \d\d:\d\d(?= \S)",
        )
    }
    dates = {rf"(?<!\d){day:%Y-%m-%d}(?![T ]\d\d:|\d)" for day in days}
    return re.compile("|".join(sorted(stamps))), re.compile("|".join(sorted(dates)))
