"""The Python API."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hardknock_chaos.campaign.loading.loader import load_campaign, load_mapping
from hardknock_chaos.campaign.overrides import overridden, with_tasks
from hardknock_chaos.cluster.address import checked_address, require_dask
from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.baselines import read_baseline
from hardknock_chaos.evidence.home import using_home
from hardknock_chaos.progress import Progress, Silence
from hardknock_chaos.reports.files import own_reports, prepare_folder
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.base import ClockKind
from hardknock_chaos.scheduler.against.sides import two_sides
from hardknock_chaos.scheduler.executor import OpenExecutor, open_local
from hardknock_chaos.scheduler.options import RunOptions
from hardknock_chaos.scheduler.reporting import run_and_write_reports
from hardknock_chaos.studies.workflows.against import AgainstWorkflow
from hardknock_chaos.studies.workflows.campaign import CampaignWorkflow
from hardknock_chaos.studies.workflows.gate import gate_for


def run_campaign(
    path: str | os.PathLike[str] | Mapping[str, object],
    *,
    home: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    only: Sequence[str] = (),
    tasks: Sequence[str] = (),
    resume: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    against: str | None = None,
    cluster: str | None = None,
    clock: ClockKind | None = None,
    progress: Progress | None = None,
    deliver: Callable[[RunResult], object] | None = None,
) -> RunResult:
    """Run a campaign as `hardknock-chaos run` does, store its evidence, write its reports and return it.

    `path` is a campaign file, or a mapping of its keys. `home` is the folder for the evidence.
    `clock` is `real` or `skip`, in place of the campaign's. `tasks` picks tasks, as `--task` does.
    `against` names a commit to compare the present files with.

    It blocks; from async code, call it in a thread. A campaign with mistakes raises `CampaignError` before
    anything runs. In the main thread, Ctrl-C ends the run early and returns what had finished.

    `deliver` gets the result once the reports are written. If the process dies before it returns, a resume
    reports the same run again and runs no trial.
    """
    only = [only] if isinstance(only, str) else only
    tasks = [tasks] if isinstance(tasks, str) else tasks
    if tasks and baseline is not None:
        raise UsageError("a gate runs all the tasks of its baseline", "Leave out --task, or --baseline.")
    if against is not None and baseline is not None:
        raise UsageError("--against and --baseline each name what to compare with", "Give one of them.")
    if against is not None and cluster is not None:
        raise UsageError("--against runs both sides on this machine", "Leave out --cluster.")
    executor = open_local if cluster is None else _on_cluster(cluster)
    if isinstance(path, Mapping):
        campaign = load_mapping(path, runs_here=cluster is None)
    else:
        campaign = load_campaign(Path(path), runs_here=cluster is None)
    campaign = with_tasks(overridden(campaign, jobs, seed, only), tasks)
    if baseline is not None:  # With the campaign's seed, every night would draw the same faults.
        campaign = campaign.model_copy(update={"seed": seed})
    with using_home(home):
        folder = None if out is None else Path(out)
        prepare_folder(folder)
        file = None if baseline is None else Path(baseline)
        workflow = gate_for(read_baseline(file), file, campaign, only) if file else CampaignWorkflow
        own_output = [file.absolute()] if file else []
        options = RunOptions(
            workflow, progress or Silence(), own_output, clock=clock, resume=resume, executor=executor
        )
        if against is None:
            return run_and_write_reports(campaign, options, folder, deliver)
        options = replace(options, own_output=own_reports(folder))
        with two_sides(campaign, against, options, only) as (campaign, options, change):
            options = replace(options, workflow=partial(AgainstWorkflow, change))
            return run_and_write_reports(campaign, options, folder, deliver)


def _on_cluster(typed: str) -> OpenExecutor:
    address = checked_address(typed)
    require_dask()
    from hardknock_chaos.cluster.executor import open_cluster

    return partial(open_cluster, address)
