"""A scan from start to result: survey, record, settle, design, run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.overrides import overridden
from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.errors import UsageError
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import prepare_folder
from hardknock_chaos.results import FoundService, RunResult
from hardknock_chaos.scan import explanations
from hardknock_chaos.scan.design import clock_probe, has_skipped
from hardknock_chaos.scan.draft import Draft, survey
from hardknock_chaos.scan.files import cassette_beside, ended, require_room_for, write_campaign
from hardknock_chaos.scan.recording import record
from hardknock_chaos.scan.settling import Settler
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.recordings import save_outcome
from hardknock_chaos.scheduler.reporting import run_and_write_reports
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from hardknock_chaos.trial.services.network import require_seal


@dataclass(frozen=True, kw_only=True)
class ScanRequest:
    """The command to scan, and the options of `scan`."""

    argv: Sequence[str]
    file: Path
    check: str | None
    live: float | None
    copies: Sequence[str]
    out: Path | None
    jobs: int | None
    seed: int | None
    only: Sequence[str]


class ScanWorkflow(CampaignWorkflow):
    """The workflow of `run`, with what the scan has found."""

    kind = "scan"
    is_resumable = False
    takes_profiles_in_order = True

    def __init__(self, found: dict[str, Any], context: WorkflowContext) -> None:
        super().__init__(context)
        self._found = found

    def findings(self) -> dict[str, Any]:
        return super().findings() | self._found


def scan(request: ScanRequest, progress: Progress, deliver: Callable[[RunResult], object]) -> RunResult:
    """Blocks. Whatever can be refused is refused before the one real run."""
    note = progress.note
    _refuse_early(request)
    remarks: list[str] = []
    file, cassette = request.file.parent.resolve() / request.file.name, cassette_beside(request.file)
    draft = survey(request.argv, file, request.check, request.copies, remarks.append)
    note("Running your command once, for real, with real effects and cost. All later trials replay this run.")
    note(_what_it_is_given(draft))

    offered = draft.pass_env
    draft, recorded, found = record(draft, note)
    note(f"Recorded {_calls_to(found)} in {rough_duration((recorded.trial.duration_ms or 0) / 1000)}.")

    settler = Settler(recorded, offered, note)
    draft, replay, left_out = settler.settle(draft)
    if replay.lacks is None:
        raise ended(draft, *explanations.why_not_repeatable(replay.outcome))
    if "HOME" in draft.pass_env:
        note("It needs something in your home folder, so every trial uses your real one.")
    history = replay.outcome.artifacts.history
    if not has_skipped(settler.unstored(draft, clock_probe(history)).trial):
        draft = replace(draft, clock="real")
    # What only an MCP server calls is not called once that server is replayed.
    idle = draft.services.keys() - {each.request.service for each in history.exchanges()}
    draft = draft.with_only(draft.services.keys() - idle)
    if left_out or idle:
        save_outcome(cassette, recorded, draft.services)
    write_campaign(draft, history)

    remarks += explanations.unreached(recorded.artifacts.history)
    remarks += [
        f"{name} was not tested: what it is sent differs each time, and the result is the same without it."
        for name in left_out
    ]
    remarks += [f"{name} was not tested: the agent does not call it in a replay." for name in sorted(idle)]
    fields = {"services": found, "unreached": remarks, "wrote": [str(request.file), str(cassette)]}
    campaign = overridden(load_campaign(request.file), request.jobs, request.seed, request.only)
    if request.live:
        from hardknock_chaos.scan.live import going_live

        campaign = going_live(campaign, history, request.live)
    options = RunOptions(partial(ScanWorkflow, fields), progress)
    return run_and_write_reports(campaign, options, request.out, deliver)


def _refuse_early(request: ScanRequest) -> None:
    require_room_for(request.file)
    prepare_folder(request.out)
    try:
        trio.run(require_seal)
    except UsageError as error:
        fix = (
            "Scan on Linux 5.9 or later, as in a container. Or write a campaign, with `hardknock-chaos init`."
        )
        raise UsageError(f"scan could not keep its replays from your services. {error.cause}", fix) from error


def _what_it_is_given(draft: Draft) -> str:
    paths = [*([draft.env_file] if draft.env_file else []), *draft.tools, *draft.copies]
    given = ", ".join(["your variables", *map(os.path.relpath, paths)])
    return f"  It runs in a copy of the project, with {given}. Files outside that copy are not protected."


def _calls_to(found: Sequence[FoundService]) -> str:
    return ", ".join(f"{counted(each.calls, 'call')} to {each.name}" for each in found)
