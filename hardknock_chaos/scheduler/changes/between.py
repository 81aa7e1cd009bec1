"""What changed between two runs, with what git can add to what they stored. It blocks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hardknock_chaos.analysis.changes import UNPINNED, changes_between
from hardknock_chaos.analysis.listings import How, is_folder
from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.loading.loader import load_text
from hardknock_chaos.dojo.git import GitError
from hardknock_chaos.dojo.snapshots.history import RepositoryHistory
from hardknock_chaos.dojo.snapshots.own_output import without_own_output
from hardknock_chaos.errors import CampaignError, UsageError
from hardknock_chaos.evidence.reading import campaign_files
from hardknock_chaos.redaction.redactor import Redactor
from hardknock_chaos.results import RunResult
from hardknock_chaos.results.changes import Changes, CommitRange, Inputs
from hardknock_chaos.results.gate import Baseline, PinChange
from hardknock_chaos.scheduler.changes.inputs import repository_of
from hardknock_chaos.scheduler.changes.values import values_of


@dataclass(frozen=True)
class RunPaths:
    """Where the files of the two runs lie on this machine."""

    campaign: Path
    workspace: Path | None = None
    baseline: Path | None = None


def changes_of_runs(pins: Sequence[PinChange], before: RunResult, after: RunResult, home: Path) -> Changes:
    """Of two stored runs. What the later one found at the time stands, since git may have lost it."""
    if after.since and after.since.run == before.run:
        return after.since.changes
    return explained_changes(pins, before, after, RunPaths(campaign_files(home)[after.run]), Redactor())


def explained_changes(
    pins: Sequence[PinChange],
    before: RunResult | Baseline,
    after: RunResult,
    places: RunPaths,
    redactor: Redactor,
) -> Changes:
    """An explanation is never worth a run's result, so a repository that git cannot read is passed over."""
    with suppress(GitError, OSError):
        repository = repository_of(places.workspace, places.campaign.parent)
        if repository and (commit := _commit_of(after)):
            found = _with_history(pins, before, after, places, RepositoryHistory(repository), commit)
            return found.model_copy(update={"commits": _redacted(found.commits, redactor)})
    return changes_between(pins, before.inputs, after.inputs)


def _commit_of(side: RunResult | Baseline) -> str | None:
    commit = side.inputs.commit if side.inputs else side.pins.get("commit")
    return commit if isinstance(commit, str) and commit.isalnum() else None


def _with_history(
    pins: Sequence[PinChange],
    before: RunResult | Baseline,
    after: RunResult,
    places: RunPaths,
    history: RepositoryHistory,
    commit: str,
) -> Changes:
    named = _commit_of(before)
    own, end = (each and history.repository.resolve(each) for each in (named, commit))
    needs_the_file = not (own and before.inputs)
    of_file = history.last_to_edit(places.baseline.resolve()) if places.baseline and needs_the_file else None
    start = own or of_file
    in_git = _paths(history, start, end, before.inputs, after.inputs) if start and end else {}
    values = None
    if after.inputs and not before.inputs:
        texts = (history.text_at(each, places.campaign) for each in (own, of_file) if each)
        found = (_values_in(text, places.campaign, pins, after.inputs) for text in texts if text)
        values = next(filter(None, found), None)
    changes = changes_between(pins, before.inputs, after.inputs, values_before=values, in_git=in_git)

    files = [each.name for each in changes.items if each.kind == "file"]
    commits = None
    if start and end:
        has_values = after.inputs and any(each.pin.startswith("settings.") for each in pins)
        paths = [*files, after.inputs.campaign_file] if after.inputs and has_values else files
        commits = history.commits_between(start, end, paths)
        commits = commits.model_copy(update={"from_baseline_file": not own})
    elif history.is_shallow and (named or places.baseline):
        commits = CommitRange(before=named, after=commit, gap="shallow")
    elif named:
        commits = CommitRange(before=named, after=commit, gap="unknown_commit")
    listed = {path for each in before.inputs.files.values() for path in each} if before.inputs else set()
    from_git = (in_git.keys() & files) - listed
    was_edited = (
        from_git.intersection(before.inputs.uncommitted) if before.inputs else before.pins.get("dirty")
    )
    is_listed_whole = before.inputs and not any(map(is_folder, listed))
    is_unsure = bool(from_git and not is_listed_whole and (was_edited or not own))
    return changes.model_copy(update={"commits": commits, "files_may_be_older": is_unsure})


def _paths(
    history: RepositoryHistory, start: str, end: str, before: Inputs | None, after: Inputs | None
) -> dict[str, How]:
    """The files that may differ, other than the campaign, its baselines and its reports."""
    sides = [each for each in (before, after) if each]
    edited: dict[str, How] = {path: "changed" for each in sides for path in each.uncommitted}
    paths = edited | history.paths_between(start, end)
    wanted = set(without_own_output(history.repository.top, paths)) - {each.campaign_file for each in sides}
    return {path: paths[path] for path in sorted(wanted)}


def _values_in(
    text: str, file: Path, pins: Sequence[PinChange], now: Inputs
) -> Mapping[str, str | list[str]] | None:
    """The values of a campaign's earlier text, if the earlier run's hashes show that it had this text."""
    if "task_set" in text:  # Loading it may run a test suite.
        return None
    try:
        campaign = load_text(text, file, runs_here=False)
    except (CampaignError, UsageError):
        return None
    hashes = {f"settings.{key}": each for key, each in settings_hashes(campaign).items()}
    if any(hashes.get(each.pin) != each.before for each in pins if each.pin.startswith("settings.")):
        return None
    # No hash vouches for the other keys.
    pinned = {key: it for key, it in values_of(campaign).items() if key.partition(".")[0] not in UNPINNED}
    return pinned | {key: it for key, it in now.values.items() if key.partition(".")[0] in UNPINNED}


def _redacted(commits: CommitRange | None, redactor: Redactor) -> CommitRange | None:
    if commits is None:
        return None
    listed = [each.model_copy(update={"subject": redactor.text(each.subject)}) for each in commits.listed]
    return commits.model_copy(update={"listed": listed})
