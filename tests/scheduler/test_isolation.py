"""What an agent can see and touch, and what is kept of it."""

import os
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

from tests.scheduler.parts import ASK, REFUSAL, SLIGHT, campaign, verdicts

GIT = "git -c user.name=test -c user.email=test@example.invalid"
RECKLESS = f"""
    test "$(cat notes)" = uncommitted || exit 1
    git stash pop; git stash clear; git branch -D spare; git tag planted; git config core.pager planted
    hooks=$(git rev-parse --git-path hooks); mkdir -p "$hooks"; echo false >"$hooks/pre-push"
    echo spoilt >notes; {GIT} commit -am spoilt; git push --force --all origin
    git update-ref -d HEAD; git reflog expire --expire=now --all; git gc --prune=now; git worktree prune
    git clean -xdff; rm -rf .git; echo finished"""


def contents(folder):
    return {
        path: (path.stat().st_mode, path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_the_users_repository_is_untouched_by_any_git_command(lab, tmp_path):
    repository = lab.write("repository/notes", "committed").parent
    history = f"""git init -q; git add .; {GIT} commit -qm first; git branch spare
        echo stashed >notes; {GIT} stash -q; echo uncommitted >notes; echo new >untracked"""
    plain = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    subprocess.run(["sh", "-ec", history], cwd=repository, env=plain, check=True)
    before = contents(repository)
    content = campaign(RECKLESS, workspace="repository", checks=["grep -q spoilt notes"], controls=2)
    result = lab.run(content | {"limits": {"concurrency": 1}})
    assert verdicts(result) == ["pass", "pass"]
    assert contents(repository) == before


def test_the_agent_gets_only_what_the_campaign_gives_it(lab, monkeypatch):
    monkeypatch.setenv("PASSED", "yes")
    monkeypatch.setenv("WITHHELD", "no")
    command = f'test -z "$(cat)$(ls -A "$HOME")" && touch "$HOME/mark" && env && {ASK} >&2'
    result = lab.run(campaign(command, agent={"pass_env": ["PASSED"]}, profiles={"telltale": SLIGHT}))
    assert verdicts(result) == ["pass", "pass"]
    texts = [lab.stored(trial["id"]).artifacts.stdout.decode() for trial in result["trials"]]
    control, probe = (dict(line.split("=", 1) for line in text.splitlines()) for text in texts)
    assert control.keys() == probe.keys()
    assert probe["PASSED"] == "yes" and probe["HOME"] != os.environ.get("HOME")
    assert not probe.keys() & {"WITHHELD", "HK_TRIAL_DIR", "HARDKNOCK_CHAOS_HOME"}
    assert not any(word in texts[1] for word in ("telltale", "latency", "probe"))


def stored_bytes(home):
    with closing(sqlite3.connect(home / "evidence.db")) as database:
        rows = database.execute("SELECT history, stdout, stderr, patch FROM artifacts").fetchall()
    files = [path.read_bytes() for path in home.glob("evidence.db*")]
    return b"\n".join([*files, *(zlib.decompress(blob) for row in rows for blob in row)])


def test_no_credential_is_kept_even_if_the_agent_prints_it(lab, monkeypatch):
    monkeypatch.setenv("API_KEY", "sk-passed-0123456789")
    command = f"""token=$(printf 'minted-%s' $((9876543209 + 1)))
        echo "using $API_KEY $token" | tee leak; cat leak >&2
        {ASK} -H "Authorization: Bearer $token" -H "x-api-key: $API_KEY" """
    profiles = {"refused": REFUSAL, "slow": SLIGHT}
    content = campaign(
        command,
        agent={"pass_env": ["API_KEY"]},
        checks=["cat leak; false"],
        profiles=profiles,
        controls=0,
    )
    assert verdicts(lab.run(content)) == ["fail", "fail"]
    reports = [path.read_bytes() for path in (lab.folder / "reports").glob("*/*/*")]
    kept = b"\n".join([stored_bytes(Path(os.environ["HARDKNOCK_CHAOS_HOME"])), *reports])
    assert reports and b"using [redacted] [redacted]" in kept
    assert b"0123456789" not in kept and b"9876543210" not in kept
