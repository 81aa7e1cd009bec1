"""The `plan` command."""

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.output import ANY_PATH, json_option, print_as, tell
from hardknock_chaos.errors import HarnessError, UsageError

if TYPE_CHECKING:
    from hardknock_chaos.campaign.model.campaign import Campaign
    from hardknock_chaos.results import RunResult
    from hardknock_chaos.results.pins import Pins


@click.command("plan")
@click.argument("campaign", type=ANY_PATH)
@json_option
def command(campaign: Path, as_json: bool) -> None:
    """Check a campaign and count its trials. Runs nothing."""
    # Both settings speed up the start. This command is brief and starts no process, so neither can leak.
    gc.disable()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from hardknock_chaos.campaign.loading.loader import load_campaign
    from hardknock_chaos.reports.terminal.plan import plan_blocks
    from hardknock_chaos.studies.planning.plan import plan_campaign

    loaded = load_campaign(campaign)
    earlier = _earlier_run(loaded.file)
    print_as(as_json, plan_campaign(loaded, earlier, _pins_now(loaded) if earlier else None), plan_blocks)


def _pins_now(campaign: "Campaign") -> "Pins":
    """The pins that can be found without running a command or taking a snapshot."""
    from hardknock_chaos.campaign.commands.needs import needed_files
    from hardknock_chaos.campaign.hashes import settings_hashes
    from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
    from hardknock_chaos.reports.files import own_reports
    from hardknock_chaos.scheduler.pins.present import own_output_of

    own_output = own_output_of(campaign, own_reports(None))
    hash_of = Fingerprints(needed_files(campaign), campaign.folder, own_output).hash_of
    return {
        "settings": settings_hashes(campaign),
        "graders": {name: hash_of(f"task {name}") for name in campaign.tasks},
        "agents": {name: {"files": hash_of(f"agent {name}")} for name in campaign.agents},
        "services": {name: hash_of(f"service {name}") for name in campaign.services},
    }


def _earlier_run(file: Path) -> "RunResult | None":
    """The campaign's newest run. One of `replay` or `doctor` counts only if there is no other."""
    from hardknock_chaos.evidence.home import evidence_home

    # Importing the store takes longer than planning.
    if not os.access(evidence_home() / "evidence.db", os.F_OK):
        return None
    from hardknock_chaos.evidence.store import Evidence, read_evidence

    async def newest(evidence: Evidence) -> "RunResult | None":
        ours = [run for run in await evidence.runs() if run.campaign_file == str(file) and run.trials]
        best = max(ours, key=lambda run: run.trials > 1 and run.kind != "doctor", default=None)
        return await evidence.load_run(best.run) if best else None

    try:
        return read_evidence(newest)
    except (HarnessError, UsageError) as error:
        tell(f"No estimate, as the evidence cannot be read: {error}")
        return None
