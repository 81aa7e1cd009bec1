"""Readings of the trial's own clock. Any other time is data, and must match."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

NOW, TODAY, ELAPSED = "<hk:now>", "<hk:today>", "<hk:elapsed>"
_SLACK = 60.0  # a time without seconds is up to a minute behind

_ISO = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(r"(?<![\w.])\d{10}(?:\.\d+|\d{3}|\d{6}|\d{9})?(?!\w)")
_STOPWATCH = re.compile(
    r'(Wall time:? |"(?:duration|wall_time)_seconds": ?'
    r"|\bRan \d+ tests? in |\b\d+ (?:passed|failed|skipped|warnings?) in )"
    r"\d+(?:\.\d+)?(?:e-?\d+)?"
)
_CLOCK = r"\d\d:\d\d:\d\d"


@dataclass(frozen=True)
class Span:
    """The time from the start of a trial to a request, in seconds since 1970."""

    start: float
    end: float

    def holds(self, time: float) -> bool:
        return self.start - _SLACK <= time <= self.end + _SLACK

    def holds_count(self, count: float) -> bool:
        """Whether a number is a time during the trial in seconds, or in milli-, micro- or nanoseconds."""
        return 0 < count < 1e20 and any(self.holds(count / 1000**power) for power in range(4))


class Times:
    """Replaces the readings of the trial's clock in a text with marks."""

    def __init__(self, span: Span) -> None:
        self._span = span
        days = [datetime.fromtimestamp(at, zone) for at in (span.start, span.end) for zone in (UTC, None)]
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
        self._stamp = re.compile("|".join(sorted(stamps)))
        dates = {rf"(?<!\d){day:%Y-%m-%d}(?![T ]\d\d:|\d)" for day in days}
        self._today = re.compile("|".join(sorted(dates)))

    def mark(self, text: str) -> str:
        text = _ISO.sub(lambda found: NOW if self._is_now(found[0]) else found[0], text)
        text = _EPOCH.sub(lambda found: NOW if self._span.holds_count(float(found[0])) else found[0], text)
        text = self._today.sub(TODAY, self._stamp.sub(NOW, text))
        return _STOPWATCH.sub(rf"\1{ELAPSED}", text)

    def _is_now(self, text: str) -> bool:
        try:
            parsed = datetime.fromisoformat(text)
            readings = (parsed, parsed.replace(tzinfo=parsed.tzinfo or UTC))
            return any(self._span.holds(reading.timestamp()) for reading in readings)
        except (ValueError, OverflowError):
            return False
