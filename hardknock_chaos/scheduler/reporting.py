"""A run that ends with its reports written."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.reports.files import own_reports, report_folder, write_reports
from hardknock_chaos.results import RunResult
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.resume.unfinished import settle
from hardknock_chaos.scheduler.run import run_workflow


def run_and_write_reports(
    campaign: Campaign, options: RunOptions, out: Path | None, deliver: Callable[[RunResult], object] | None
) -> RunResult:
    """Until `deliver` has returned, the run still owes its report, which a resume would give."""
    options = replace(options, own_output=[*own_reports(out), *options.own_output], owes_report=True)
    result = run_workflow(campaign, options)
    write_reports(result, report_folder(out, result.campaign, result.run), options.progress.note)
    if deliver:
        deliver(result)
    settle(evidence_home(), result)
    return result
