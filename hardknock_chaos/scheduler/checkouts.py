"""The checkout that a run was made in, and the one that its report is read in. Every function blocks."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.yaml.document import compose, read_text
from hardknock_chaos.campaign.yaml.nodes import Mistakes
from hardknock_chaos.common.units import a_few_of
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.snapshots.history import storable
from hardknock_chaos.dojo.snapshots.source import Repository, repository_around, repository_at
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.evidence.files.reports import Report
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.evidence.reading import campaign_files
from hardknock_chaos.results.run import RunCheckout

_ENDINGS = (".yaml", ".yml")


def checkout_of(campaign: Campaign) -> RunCheckout | None:
    with suppress(GitError):  # A run must not fail for the sake of its report's directions.
        if campaign.source is None and (repository := repository_around(campaign.folder)):
            return RunCheckout(
                commit=repository.resolve("HEAD"),
                campaign=storable(str(campaign.file.relative_to(repository.top))),
                is_detached=not repository.git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)),
            )
    return None


def find_campaign(report: Report, option: str) -> Path:
    """The campaign of a report's run. The report only chooses among the campaigns of the checkout."""
    result, here = report.result, Path.cwd()
    if (own := campaign_files(evidence_home()).get(result.run)) and own.is_file():
        return own
    top = repository.top if (repository := repository_around(here)) else here
    named = [each for each in _yaml_files(top, report.path.resolve()) if _name_of(each) == result.campaign]
    was = result.checkout and result.checkout.campaign
    match [each for each in named if str(each.relative_to(top)) == was] or named:
        case [file]:
            return file
        case []:
            which = "campaign that git tracks" if repository else "campaign"
            cause = f"no {which} in {top} is named '{result.campaign}'"
        case _:
            files = a_few_of([os.path.relpath(each) for each in named])
            cause = f"several campaigns are named '{result.campaign}': {files}"
    raise UsageError(cause, f"Go to the checkout that the run was made in, or name the campaign {option}.")


def _yaml_files(top: Path, report: Path) -> Iterator[Path]:
    """None that came with the report, which git does not track and which lie in its folder."""
    if repository := repository_at(top):
        files = [top / name for name in repository.git.records("ls-files", "-z")]
    else:
        files = [each for each in top.rglob("*.y*ml") if not each.is_relative_to(report)]
    return (each for each in sorted(files) if each.suffix in _ENDINGS and each.is_file())


def _name_of(file: Path) -> str | None:
    """None if it is no campaign. It is not loaded, since loading a task set may run its suite."""
    mistakes = Mistakes(str(file))
    with suppress(CampaignError):
        if re.search(r"\bagents?\b", text := read_text(file, mistakes)):
            root = compose(text, mistakes)
            if root.has("agent") or root.has("agents"):
                return str(root["name"].value) if root.has("name") else file.stem
    return None


def require_own_commit(commit: object, campaign: Campaign) -> str:
    """The commit of a comparison. Its code will run, so the user must have it on a branch of their own."""
    if not (isinstance(commit, str) and re.fullmatch("[0-9a-f]{40,64}", commit)):
        raise UsageError("the report names no commit that it compared with", "Download it again.")
    folders = filter(None, (campaign.folder, campaign.workspace.path))
    having = [
        it for it in (repository_around(each.resolve()) for each in folders) if it and it.resolve(commit)
    ]
    if not having:
        cause = f"the run compared with the commit {commit[:12]}, which this checkout lacks"
        raise UsageError(cause, f"Get it with: git fetch origin {commit}")
    if not any(_is_on_a_branch(commit, each) for each in having):
        raise UsageError(
            f"the run compared with the commit {commit[:12]}, which is on none of your branches",
            f"A replay runs its code. If you trust it: git branch compared {commit}",
        )
    return commit


def _is_on_a_branch(commit: str, repository: Repository) -> bool:
    own = ("HEAD", "--branches", "--glob=refs/remotes/*/HEAD")
    return not repository.git.line("rev-list", "--max-count=1", commit, "--not", *own)
