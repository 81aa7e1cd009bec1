"""The Python API."""

import os
from collections.abc import Sequence
from pathlib import Path

from hardknock_chaos.campaign.loader import load_campaign
from hardknock_chaos.campaign.schema import Campaign
from hardknock_chaos.errors import UsageError, did_you_mean
from hardknock_chaos.progress import Progress, Silence
from hardknock_chaos.reports.files import own_reports, prepare_folder, report_folder, write_reports
from hardknock_chaos.results import RunResult
from hardknock_chaos.scheduler.run import Commission, conduct


def run_campaign(
    path: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    only: Sequence[str] = (),
    progress: Progress | None = None,
) -> RunResult:
    """Run a campaign as `hardknock-chaos run` does, store its evidence, write its reports and return it.

    It blocks; from async code, call it in a thread. A campaign with mistakes raises `CampaignError` before
    anything runs. In the main thread, Ctrl-C ends the run early and returns what had finished.
    """
    campaign = _overridden(load_campaign(Path(path)), jobs, seed, [only] if isinstance(only, str) else only)
    folder = None if out is None else Path(out)
    prepare_folder(folder)
    result = conduct(campaign, Commission(progress=progress or Silence(), own_output=own_reports(folder)))
    write_reports(result, report_folder(folder, result.campaign, result.run))
    return result


def _overridden(campaign: Campaign, jobs: int | None, seed: int | None, only: Sequence[str]) -> Campaign:
    if jobs is not None and jobs < 1:
        raise UsageError(f"{jobs} jobs cannot run a trial", "Ask for 1 or more.")
    if seed is not None and seed < 0:
        raise UsageError(f"{seed} cannot be a seed", "Give a whole number from 0.")
    for name in only:
        if name not in campaign.profiles:
            raise UsageError(
                f"{campaign.file} has no profile '{name}'", did_you_mean(name, campaign.profiles)
            )
    return campaign.model_copy(
        update={
            "seed": campaign.seed if seed is None else seed,
            "limits": campaign.limits.model_copy(update={"concurrency": jobs or campaign.limits.concurrency}),
            "profiles": {name: each for name, each in campaign.profiles.items() if name in only or not only},
        }
    )
