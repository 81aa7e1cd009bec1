"""How a run ended: its status, its exit code and what the reader must be told of it."""

from collections.abc import Iterator, Sequence

from hardknock_chaos.campaign.schema import Limits
from hardknock_chaos.errors import ExitCode
from hardknock_chaos.results import Caveat, Status, Trial
from hardknock_chaos.scheduler.dispatch import Stop
from hardknock_chaos.units import counted, exact_duration

_FIXES = {
    "no_price": "Add it under `prices`, or remove limits.cost.",
    "changed_file": "Leave it alone during a run. If it is meant to change, list `files` without it.",
}


def status_of(stop: Stop | None) -> Status:
    return "complete" if stop is None else "interrupted" if stop == "interrupt" else "stopped"


def ending_caveats(
    limits: Limits, stop: Stop | None, detail: str, broken: Sequence[Trial]
) -> Iterator[Caveat]:
    if broken:
        yield Caveat(
            text=f"{counted(len(broken), 'trial')} could not be run. {broken[0].reason}",
            fix=f"See what happened with: hardknock-chaos show {broken[0].id}",
            unsound=True,
        )
    if stop == "interrupt":
        yield Caveat(text="The run was interrupted. Only the trials that had finished count.", unsound=True)
    elif stop in _FIXES:
        yield Caveat(text=f"The run was stopped: {detail}", fix=_FIXES[stop], unsound=True)
    elif stop is not None:
        value = {"trials": limits.trials, "duration": exact_duration(limits.duration), "cost": limits.cost}[
            stop
        ]
        yield Caveat(
            text=f"The run reached limits.{stop} ({value}) before it was done.",
            fix="Raise that limit. `hardknock-chaos plan` says what the campaign needs.",
            unsound=True,
        )


def exit_code_of(stop: Stop | None, caveats: Sequence[Caveat], broken: Sequence[Trial]) -> ExitCode:
    if stop == "no_price":
        return ExitCode.USAGE
    if broken:
        return ExitCode.HARNESS
    return ExitCode.NO_SOUND_ANSWER if any(caveat.unsound for caveat in caveats) else ExitCode.OK
