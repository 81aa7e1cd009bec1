"""A scan from start to result: survey, record, settle, design, run."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import trio

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.services import Service
from hardknock_chaos.campaign.overrides import overridden
from hardknock_chaos.common.files import obstacle_to_writing_in, replacing
from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.errors import NoSoundAnswer, UsageError
from hardknock_chaos.gateway.net.dialer import Address
from hardknock_chaos.history import History
from hardknock_chaos.progress import Progress
from hardknock_chaos.reports.files import prepare_folder
from hardknock_chaos.results import FoundService, RunResult
from hardknock_chaos.scan import addresses, explanations, variables
from hardknock_chaos.scan.design import clock_probe, design, has_skipped
from hardknock_chaos.scan.draft import Draft, DraftService, survey
from hardknock_chaos.scan.found import found_services
from hardknock_chaos.scan.one_trial import OneTrial, raise_if_interrupted
from hardknock_chaos.scan.settling import Settler
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.recordings import save_outcome
from hardknock_chaos.scheduler.reporting import run_and_write_reports
from hardknock_chaos.scheduler.variables import remember_variables
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from hardknock_chaos.trial.services.network import require_seal
from hardknock_chaos.trial.spec import Outcome

_WHILE_RECORDING = {"agent": {"timeout": "6h"}, "limits": {"duration": "7h"}}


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

    @property
    def cassette(self) -> Path:
        return self.file.with_name(f"{self.file.stem}.cassette.json")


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
    draft = survey(request.argv, _full(request.file), request.check, request.copies, remarks.append)
    note("Running your command once, for real, with real effects and cost. All later trials replay this run.")
    note(_what_it_is_given(draft))

    offered = draft.pass_env
    draft, recorded, found = _record(draft, _full(request.cassette), note)
    note(f"Recorded {_calls_to(found)} in {rough_duration((recorded.trial.duration_ms or 0) / 1000)}.")

    settler = Settler(recorded, offered, note)
    draft, replay, left_out = settler.settle(draft)
    if replay.lacks is None:
        raise _ended(draft, *explanations.why_not_repeatable(replay.outcome))
    history = replay.outcome.artifacts.history
    if not has_skipped(settler.unstored(draft, clock_probe(history)).trial):
        draft = replace(draft, clock="real")
    if left_out:
        request.cassette.unlink()
        save_outcome(_full(request.cassette), recorded, draft.services)
    _write(draft, history)

    remarks += explanations.unreached(recorded.artifacts.history)
    remarks += [
        f"{name} was not tested: what it is sent differs each time, and the result is the same without it."
        for name in left_out
    ]
    fields = {"services": found, "unreached": remarks, "wrote": [str(request.file), str(request.cassette)]}
    campaign = overridden(load_campaign(request.file), request.jobs, request.seed, request.only)
    if request.live:
        from hardknock_chaos.scan.live import going_live

        campaign = going_live(campaign, history, request.live)
    options = RunOptions(partial(ScanWorkflow, fields), progress)
    return run_and_write_reports(campaign, options, request.out, deliver)


def _refuse_early(request: ScanRequest) -> None:
    if taken := next(filter(os.path.lexists, (request.file, request.cassette)), None):
        fix = "Move it away, or name another campaign with --file."
        if request.file.is_file() and request.cassette.is_file():
            fix = (
                f"To try it again for free: hardknock-chaos run {shlex.quote(str(request.file))}\n"
                f"  To record again, delete it and {request.cassette}, or name another campaign with --file."
            )
        raise UsageError(f"{taken} already exists, and scan overwrites nothing", fix)
    if obstacle := obstacle_to_writing_in(request.file.parent):
        raise UsageError(f"{request.file} cannot be written: {obstacle}", "Name another with --file.")
    prepare_folder(request.out)
    try:
        trio.run(require_seal)
    except UsageError as error:
        fix = (
            "Scan on Linux 5.9 or later, as in a container. Or write a campaign, with `hardknock-chaos init`."
        )
        raise UsageError(f"scan could not keep its replays from your services. {error.cause}", fix) from error


def _record(
    draft: Draft, cassette: Path, note: Callable[[str], None]
) -> tuple[Draft, Outcome, list[FoundService]]:
    """Run the command for real, and keep whatever it recorded before anything else can go wrong."""
    campaign = replace(draft, experiment=_WHILE_RECORDING).load()
    services = dict(draft.services)

    def discover(address: Address) -> str:
        name = addresses.unused_name(addresses.name_of(address), campaign.services)
        services[name] = DraftService(addresses.intercepted(address.url), "hard-coded")
        campaign.services[name] = Service(**services[name].keys, replay="all")
        return name

    recorded, result = OneTrial(campaign, note, discover)()
    history = recorded.artifacts.history
    used = [name for name, each in recorded.artifacts.recordings.items() if each["exchanges"]]
    draft = replace(draft, services=services).with_only(used)
    if used:
        save_outcome(cassette, recorded, used)
        likely = variables.likely_read(draft.pass_env, f"{draft.command} {draft.project.source_text}")
        draft = replace(draft, cassette=cassette, clock="skip", pass_env=likely)
        _write(draft, history)
    if draft.cassette and result.status == "interrupted":
        note(_kept(draft))
    raise_if_interrupted(result)
    if explanation := explanations.why_not_recorded(recorded, used, draft.project.ignored):
        raise _ended(draft, *explanation)
    return draft, recorded, list(found_services(draft, campaign, history))


def _write(draft: Draft, history: History) -> None:
    """The file is first written as soon as there is a recording, so that an interrupted scan leaves one."""
    campaign = draft.load()
    designed = replace(draft, experiment=design(campaign, history))
    with replacing(draft.file) as stream:
        stream.write(designed.text())
    remember_variables(campaign)


def _ended(draft: Draft, cause: str, fix: str) -> NoSoundAnswer:
    return NoSoundAnswer(cause, f"{fix}\n  {_kept(draft)}" if draft.cassette else fix)


def _kept(draft: Draft) -> str:
    file, cassette = (os.path.relpath(each) for each in (draft.file, draft.cassette or ""))
    return (
        f"The recording is kept in {cassette}, and `hardknock-chaos run {shlex.quote(file)}` replays it for "
        "free. To record again, delete both files."
    )


def _what_it_is_given(draft: Draft) -> str:
    paths = [*([draft.env_file] if draft.env_file else []), *draft.tools, *draft.copies]
    given = ", ".join(["your variables", *map(os.path.relpath, paths)])
    return f"  It runs in a copy of the project, with {given}."


def _calls_to(found: Sequence[FoundService]) -> str:
    return ", ".join(f"{counted(each.calls, 'call')} to {each.name}" for each in found)


def _full(path: Path) -> Path:
    return path.parent.resolve() / path.name
