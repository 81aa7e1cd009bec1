"""An estimate of the time that a run still needs."""

import math
from dataclasses import dataclass

_TRIALS_TO_GO_BY = 3
_WORTH_SAYING = 5.0


@dataclass
class TimeLeft:
    """The pace of the trials so far, applied to those that are expected. Times are monotonic seconds."""

    began: float
    ends_by: float = math.inf
    """When `limits.duration` stops the run."""
    _timed: int = 0
    _last_end: float = 0.0

    def trial_ended(self, now: float, *, is_mutant: bool) -> None:
        if is_mutant and not self._timed:  # It started no agent, so it says nothing of the pace.
            self.began = now
        else:
            self._timed, self._last_end = self._timed + 1, now

    def words(self, trials_left: int, now: float) -> str:
        """Empty if it is unknown, or only moments."""
        if self._timed < _TRIALS_TO_GO_BY or trials_left <= 0:
            return ""
        needed = trials_left * (self._last_end - self.began) / self._timed
        if needed > (allowed := self.ends_by - now):
            return f"{_rounded(allowed)} left until limits.duration"
        return f"about {_rounded(needed)} left" if needed >= _WORTH_SAYING else ""


def _rounded(seconds: float) -> str:
    if seconds < 92.5:
        return f"{5 * max(1, round(seconds / 5))}s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours}h{minutes:02d}m" if hours else f"{minutes}m"
