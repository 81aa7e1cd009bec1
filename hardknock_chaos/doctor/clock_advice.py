"""What the doctor says of the clock: what was skipped, why not more, and what would change that. No I/O."""

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.waits import profiles_with_long_waits
from hardknock_chaos.clock.library import CannotSkip
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.results import Caveat, Trial


def depends_on_machine(campaign: Campaign, trial: Trial) -> bool:
    """Whether the advice needs to know what keeps this machine from skipping, if anything does."""
    return trial.clock == "real" and (campaign.clock == "skip" or bool(profiles_with_long_waits(campaign)))


def clock_advice(campaign: Campaign, trial: Trial, obstacle: CannotSkip | None) -> Caveat | None:
    if campaign.clock == "real":
        if not (slow := profiles_with_long_waits(campaign)):
            return None
        text = f"The faults of {a_few_of(slow)} can make a trial wait for long, and the clock is real."
        fix = "Set `clock: skip`, and this machine jumps over the waits."
        if obstacle:
            fix = f"`clock: skip` would jump over the waits, but not here yet. {obstacle}"
        return Caveat(code="long_waits", text=text, fix=fix)
    if obstacle:
        text = f"Every wait takes its real time. {obstacle.cause}"
        return Caveat(code="cannot_skip", text=text, fix=obstacle.fix)
    if trial.clock_note:
        text = f"The trial waited in real time: {trial.clock_note}"
        return Caveat(code="stayed_real", text=text, fix=_how_to_skip_more(campaign))
    return None


def _how_to_skip_more(campaign: Campaign) -> str:
    programs = "Go programs, static programs and connections that go round the gateway keep time real."
    live = [
        name
        for name, each in campaign.services.items()
        if each.url and not each.may_go_unused and not each.is_fully_replayed
    ]
    if live:
        return (
            f"Time is real while {a_few_of(live)} works: use `script`, `start` or `replay` there. {programs}"
        )
    return f"Declare every service that the agent uses, with `script`, `start` or `replay`. {programs}"


def what_was_skipped(trial: Trial) -> str | None:
    """None, unless the trial's clock could skip."""
    if trial.clock != "skip":
        return None
    if trial.skipped_ms:
        return f"skipped {duration(trial.skipped_ms)} of waiting"
    return (
        "skipped nothing" if trial.clock_note else "can skip on this machine; the trial had no wait to skip"
    )
