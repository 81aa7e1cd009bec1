import io

from rich.console import Console

from hardknock_chaos.reports.terminal import progress as module
from hardknock_chaos.reports.terminal.time_left import TimeLeft
from hardknock_chaos.results import Trial

PASSED = Trial(id="t-1", purpose="probe", agent="agent", task="task", verdict="pass")


def test_the_pace_of_real_trials_is_applied_to_the_rest():
    left = TimeLeft(began=0)
    left.trial_ended(100, is_mutant=True)
    for now in (102, 104):
        left.trial_ended(now, is_mutant=False)
    assert left.words(30, 104) == ""
    left.trial_ended(106, is_mutant=False)
    said = [left.words(trials, 106) for trials in (-1, 1, 21, 90, 1950)]
    assert said == ["", "", "about 40s left", "about 3m left", "about 1h05m left"]
    left.ends_by = 706
    assert left.words(1950, 106) == "10m left until limits.duration"


def test_a_log_and_a_terminal_follow_the_forecast(monkeypatch):
    log, screen = io.StringIO(), io.StringIO()
    console = Console(file=screen, width=100, color_system=None)
    for progress in (module.PlainProgress(log), live := module.LiveProgress(console, screen)):
        monkeypatch.setattr(module, "monotonic", lambda: 0)
        progress.run_started("r-1", "nightly", 7, 3)
        progress.forecast(63, 3600)
        monkeypatch.setattr(module, "monotonic", lambda: 6)
        for _ in range(3):
            progress.trial_ended(PASSED, "slow")
    console.print(live)
    assert all("3/63" in text and "about 2m left" in text for text in (log.getvalue(), screen.getvalue()))
