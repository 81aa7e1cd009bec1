"""The workspace and an agent as they are now, in the terms in which a run pins them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hardknock_chaos.campaign.commands.needs import files_of
from hardknock_chaos.campaign.hashes import settings_hashes
from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.common.files import drafts_of
from hardknock_chaos.dojo.snapshots.own_output import without_own_output
from hardknock_chaos.dojo.snapshots.snapshot import Snapshot, take_snapshot
from hardknock_chaos.dojo.user_files.fingerprints import Fingerprints
from hardknock_chaos.evidence.home import evidence_home
from hardknock_chaos.results import Scope
from hardknock_chaos.studies.fixes.identity import scope_of
from hardknock_chaos.trial.environment.real_paths import tools_in


def own_output_of(campaign: Campaign, more: Iterable[Path]) -> list[Path]:
    """The paths that are left out of the workspace and of every hash.

    The harness writes them, or they are .env and MCP files, which hold keys and are pinned by value."""
    cassettes = dict.fromkeys(each.cassette for each in campaign.services.values() if each.cassette)
    written = [*more, *cassettes]
    if campaign.is_sealed or any(task.has_like_control for task in campaign.tasks.values()):
        written.append(
            campaign.file
        )  # `scan` writes it after the recorded run, which must not be told apart.
    drafts = [draft for path in written for draft in drafts_of(path)]
    env_files = dict.fromkeys(each.env_file for each in campaign.host_users if each.env_file)
    return [evidence_home(), *written, *drafts, *env_files, *(each.file.path for each in campaign.mcp_files)]


def scope_now(
    campaign: Campaign, agent: str, version: str | None, files_hash: str | None, code: str | None = None
) -> Scope:
    pinned = {"version": version, "files": files_hash}
    pins = {"settings": settings_hashes(campaign), "agents": {agent: pinned}, "code": {agent: code}}
    return scope_of(agent, pins, ())


def file_hashes(campaign: Campaign, agent: str, left_out: Sequence[Path]) -> dict[str | None, list[Path]]:
    """Each hash that a run may have pinned for the agent's files, with the extra paths that it leaves out.

    Those are the reports and baselines that `--out` or `--baseline` put among the files. Blocks."""
    parts = {agent: files_of(campaign.agents[agent], campaign)}
    files = Fingerprints(parts, campaign.folder, left_out)
    hashes: dict[str | None, list[Path]] = {files.hash_of(agent): []}
    paths = files.paths()
    if ours := [Path(each) for each in paths.difference(without_own_output(Path("/"), paths))]:
        hashes[Fingerprints(parts, campaign.folder, [*left_out, *ours]).hash_of(agent)] = ours
    return hashes


async def snapshot_of(campaign: Campaign, own_output: Sequence[Path]) -> Snapshot:
    workspace = campaign.workspace
    return await take_snapshot(workspace.path, workspace.ref, own_output, tools_in(workspace))
