"""Progress while a campaign runs: a live display on a terminal, plain lines elsewhere."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.reports.terminal.layout import cell, colour
from hardknock_chaos.reports.terminal.time_left import TimeLeft
from hardknock_chaos.reports.wording.text import one_line
from hardknock_chaos.reports.wording.times import agent_ms, both_times, has_skipped, took
from hardknock_chaos.reports.wording.trials import verdict_word
from hardknock_chaos.results import Trial

_MAX_SHOWN = 8


class PlainProgress:
    """Progress for a log: a line for each trial that ends."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._planned = 0
        self._verdicts: Counter[str] = Counter()
        self._time_left = TimeLeft(monotonic())

    def run_started(self, run: str, campaign: str, seed: int, planned: int) -> None:
        self._planned, self._time_left = planned, TimeLeft(monotonic())
        self.note(f"Running {campaign}: {counted(planned, 'trial')} planned, seed {seed}, run {run}")

    def forecast(self, trials: int, seconds_allowed: float) -> None:
        self._planned, self._time_left.ends_by = trials, monotonic() + seconds_allowed

    def trial_started(self, trial_id: str, label: str) -> None:
        """Nothing: a log has a line only when a trial ends."""

    def trial_ended(self, trial: Trial, label: str) -> None:
        self._verdicts[trial.verdict] += 1
        done, planned = self._verdicts.total(), self._planned
        self._time_left.trial_ended(now := monotonic(), is_mutant=bool(trial.mutant))
        whole = f"{planned}/{planned}"
        position = f"{done}/{planned}" if done <= planned else str(done)
        line = f"[{position:>{len(whole)}}] {trial.id}  {_outcome(trial):12}  {label} ({took(trial)})"
        self.note(f"{line}  {self._time_left.words(planned - done, now)}".rstrip())

    def note(self, text: str) -> None:
        with suppress(OSError):  # A run outlives whoever was reading its progress.
            print(one_line(text), file=self._stream, flush=True)


class LiveProgress(PlainProgress):
    """A bar, the verdicts so far and the trials under way. Rich draws it from a thread of its own."""

    def __init__(self, console: Console, stream: TextIO) -> None:
        super().__init__(stream)
        self._console = console
        self._began = monotonic()
        self._agent_ms = 0.0
        self._has_skipped = False
        self._running: dict[str, tuple[str, float]] = {}

    def trial_started(self, trial_id: str, label: str) -> None:
        self._running[trial_id] = (label, monotonic())

    def trial_ended(self, trial: Trial, label: str) -> None:
        self._running.pop(trial.id, None)
        self._verdicts[_outcome(trial)] += 1
        self._time_left.trial_ended(monotonic(), is_mutant=bool(trial.mutant))
        self._agent_ms += agent_ms(trial)
        self._has_skipped |= has_skipped([trial])

    def note(self, text: str) -> None:
        with suppress(OSError):
            self._console.print(cell(text))

    def __rich__(self) -> Group:
        if not self._planned and not self._running and not self._verdicts:
            return Group(cell("Preparing...", "dim"))
        now, verdicts, running = monotonic(), dict(self._verdicts), list(self._running.values())
        tally = Text(", ").join(cell(f"{count} {name}", colour(name)) for name, count in verdicts.items())
        done = sum(verdicts.values())
        is_past_plan = done > self._planned  # The end is then unknown.
        bar = ProgressBar(self._planned, done, width=24, pulse=is_past_plan)
        position = f"{done} done, {self._planned} planned" if is_past_plan else f"{done}/{self._planned}"
        elapsed = now - self._began
        time = both_times(self._agent_ms, elapsed * 1000) if self._has_skipped else rough_duration(elapsed)
        if left := self._time_left.words(self._planned - done, now):
            time += f", {left}"
        head = Table.grid(padding=(0, 2))
        head.add_row(bar, cell(position), cell(time, "dim"), tally)
        lines = [
            f"{rough_duration(max(0, now - since)):>7}  {label}" for label, since in running[:_MAX_SHOWN]
        ]
        if len(running) > _MAX_SHOWN:
            lines.append(f"{'':7}  and {len(running) - _MAX_SHOWN} more")
        return Group(head, *(cell(line, "dim") for line in lines))


def _outcome(trial: Trial) -> str:
    """A trial's verdict. A mutant's `accepted` is reworded, since it would read as good news."""
    word = "cancelled" if trial.cancelled else verdict_word(trial)[0]
    return "not rejected" if word == "accepted" else word


@contextmanager
def open_progress(stream: TextIO) -> Iterator[PlainProgress]:
    console = Console(file=stream)
    if not stream.isatty() or console.is_dumb_terminal:
        yield PlainProgress(stream)
        return
    progress = LiveProgress(console, stream)
    with Live(progress, console=console, transient=True, refresh_per_second=5, redirect_stdout=False):
        yield progress
