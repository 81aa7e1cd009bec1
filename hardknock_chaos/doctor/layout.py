"""A diagnosis, laid out for the terminal."""

from rich.console import RenderableType

from hardknock_chaos.common.units import counted
from hardknock_chaos.doctor.clock_advice import what_was_skipped
from hardknock_chaos.doctor.diagnosis import Diagnosis, ServiceUse
from hardknock_chaos.reports.terminal.layout import Blocks, cell, colour, columns, unbroken
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.times import has_skipped, took

_NO_SERVICE = "No service is declared, so there is no traffic to break."


def diagnosis_blocks(diagnosis: Diagnosis) -> Blocks:
    trial = diagnosis.trial
    time = "" if trial.duration_ms is None else f" {'after' if has_skipped([trial]) else 'in'} {took(trial)}"
    verdict = f"{trial.verdict.upper()}{time}: {trial.reason}"
    rows = [
        (use.service if position == 0 else "", line)
        for use in diagnosis.services
        for position, line in enumerate(_lines(use))
    ]
    problems: list[RenderableType] = []
    for problem in diagnosis.problems:
        label, style = ("Problem", "red") if problem.unsound else ("Note", "yellow")
        problems.append(cell(f"{label}: {problem.text}", style))
        if problem.fix:
            problems.append(cell(f"  {problem.fix}"))
    ready = [cell("Ready to run.", "bold green")] if diagnosis.exit_code == 0 else []
    return [
        [cell(verdict, f"bold {colour(trial.verdict)}")],
        [columns(rows, keep=[0]) if rows else cell(_NO_SERVICE)],
        [cell(f"The clock {skipped}.")] if (skipped := what_was_skipped(trial)) else [],
        problems,
        [*ready, unbroken(f"The whole timeline: {show_command(trial.id)}", "dim")],
    ]


def _lines(use: ServiceUse) -> list[str]:
    if not use.reached:
        return ["never reached"]
    calls = ", ".join(call if count == 1 else f"{call} x{count}" for call, count in use.calls.items())
    details = {
        "replayed": f"{use.replayed} of its replies came from the cassette, not the service"
        if use.replayed
        else "",
        "model": ", ".join(use.models),
        "tools offered": ", ".join(use.tools_offered),
        "tools called": ", ".join(use.tools_called),
        "tokens": "" if use.tokens is None else f"{use.tokens:,}",
    }
    first = f"{counted(use.steps, 'step')}: {calls or 'it only connected'}"
    return [first, *(f"{label}: {text}" for label, text in details.items() if text)]
