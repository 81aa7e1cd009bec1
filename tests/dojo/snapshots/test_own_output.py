"""Neither the agent nor the user's git is handed what this tool keeps."""

from hardknock_chaos.dojo.snapshots.cache import cache_root
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.evidence.store import open_evidence
from tests.dojo.repositories import sh, write


async def test_evidence_at_the_workspaces_root_is_not_in_the_snapshot(repo):
    before = await take_snapshot(repo)
    async with open_evidence(repo):
        write(repo, {"bridge-token": "stand-in", "running/r-1": ""})
        assert await take_snapshot(repo, leave_out=[repo]) == before


async def test_git_is_offered_no_token_and_no_kept_worktree(repo, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo / "cache"))
    write(repo / "tests", {".gitignore": "/.gitignore\n/evidence.db*\n/running/\n"})
    for home in (repo / "lib", repo / "tests"):
        async with open_evidence(home):
            write(home, {"bridge-token": "stand-in"})
    await take_snapshot(None)
    write(cache_root(), {"kept/t-1/.env": "stand-in", "parcels/0": ""})
    assert sh(repo, "git status --porcelain") == ""
