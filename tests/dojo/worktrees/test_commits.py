import pytest

from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.dojo.worktrees.commits import Commits
from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from tests.dojo.repositories import sh

LAYOUT = Layout(hidden=("tests/secret",), outputs=("dist",))
TOOLS = """G=$(realpath --relative-to=. "$(git rev-parse --git-common-dir)")
    c() { echo "$1" > "$1"; git add -A; git commit -qm "$1"; }
"""

# What an agent does; each commit's subject, branch and files; and what is left uncommitted.
AGENTS = [
    ("true", [], ()),
    ("git status; echo x > app.py; rm .gitignore; touch new", [], (".gitignore", "app.py", "new")),
    ("c a; c b; git gc -q", [("a", "main", ["a"]), ("b", "main", ["b"])], ()),
    ("c a; touch b; git add b; git commit -q --amend -m better", [("better", "main", ["a", "b"])], ()),
    ("c a; c b; git reset -q HEAD~", [("a", "main", ["a"])], ("b",)),
    ("git checkout -qb fix/x; c a; git checkout -q main", [("a", "fix/x", ["a"])], ()),
    ("c a; git checkout -qb fix", [("a", "main", ["a"])], ()),
    ("git checkout -q --detach; c a", [("a", None, ["a"])], ()),
    ("c a; echo other > a; echo x > app.py; git stash -q; rm a", [("a", "main", ["a"])], ("a",)),
    ("git mv app.py b; git commit -qm moved; chmod +x b", [("moved", "main", ["app.py", "b"])], ("b",)),
    ("mkdir dist; touch dist/x a.log; git add -f a.log; c a", [("a", "main", ["a", "a.log"])], ()),
    ("c a; c b; git replace --graft @ @~2; git pack-refs --all", [(x, "main", [x]) for x in "ab"], ()),
    ("c a; c b; git rev-parse @ @~2 | xargs > $G/info/grafts", [(x, "main", [x]) for x in "ab"], ()),
]
WRECKERS = [
    "rm -rf .git",
    "rm -rf .git; git init -qb main; git add -A; git -c user.name=a -c user.email=a@b commit -qm a",
    'c a; mv $G ../moved; ln -s "$PWD/../moved" $G',
    "c a; rm -rf $G/objects/??",
    "c a; rm -f $G/objects/$(git rev-parse @:a | sed 's,..,&/,')",
    "c a; echo junk > $G/refs/heads/main",
    "c a; rm $G/refs/heads/main; mkfifo $G/refs/heads/main",
    'c a; rm "$(git rev-parse --git-path HEAD)"',
    "touch a; git add a; git commit -q --amend -m a",
    'rm -rf "$(dirname "$PWD")"',
]


async def commits_of(dojo, script):
    async with dojo.slot(LAYOUT) as slot:
        sh(slot.worktree, TOOLS + script)
        commits = await slot.take_commits(await slot.take_patch())
        await slot.prepare_checks()
        assert sh(slot.worktree, "git rev-list --all --count") == "1"
        return commits


@pytest.mark.slow
async def test_the_commits_are_those_that_a_branch_or_head_still_has(repo):
    async with open_dojo(await take_snapshot(repo)) as dojo:
        for script, made, uncommitted in AGENTS:
            commits = await commits_of(dojo, script)
            found = [(each.subject, each.branch, each.files) for each in commits.made]
            assert (found, commits.uncommitted, commits.damage) == (made, uncommitted, None), script


@pytest.mark.slow
@pytest.mark.parametrize("own_repository", [False, True])
async def test_a_wrecked_repository_is_not_taken_for_one_with_other_commits(repo, own_repository):
    async with open_dojo(await take_snapshot(repo), own_repository=own_repository) as dojo:
        for script in WRECKERS:
            commits = await commits_of(dojo, script)
            assert commits.damage and commits.uncommitted == (".git",), script
        assert await commits_of(dojo, "true") == Commits()


async def test_a_merge_and_odd_bytes(repo):
    script = r"""git checkout -qb side; c a; git checkout -qb spare; c b; git checkout -q main
        printf 'caf\351 "x"\n\n\033[0m\tbody\n' > $G/said; touch "$(printf '\nz\351')"; git add -A
        git -c i18n.commitEncoding=none commit -qF $G/said --author 'Zoë <z@example.invalid>'
        git merge -q side -m merged; git commit -q --allow-empty --allow-empty-message -m ''"""
    async with open_dojo(await take_snapshot(repo), own_repository=True) as dojo:
        made = (await commits_of(dojo, script)).made
    ids = [each.id for each in made]
    assert not any(parent in ids[at:] for at, each in enumerate(made) for parent in each.parents)
    a, b, odd, merge, empty = map({each.subject[:3]: each for each in made}.get, ["a", "b", "caf", "mer", ""])
    assert (odd.message, odd.files) == ('caf\\xe9 "x"\n\n\x1b[0m\tbody', ["\nz\\xe9"])
    assert odd.author == {"name": "Zoë", "email": "z@example.invalid"}
    assert (merge.parents, merge.files, empty.files) == ([odd.id, a.id], ["a"], [])
    assert (a.branches, a.checked_out) == (["main", "side", "spare"], True)
    assert (b.branches, b.checked_out) == (["spare"], False)


async def test_nothing_that_the_repository_configures_is_run_or_opened(repo, tmp_path):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    keys = "core.fsmonitor core.pager diff.external diff.x.textconv filter.x.clean gpg.program"
    script = f"""echo '* diff=x filter=x' > .gitattributes; c a; rm $G/info/attributes
        for key in {keys}; do git config $key {program}; done; git config log.showSignature true
        for hook in reference-transaction post-index-change; do cp {program} $G/hooks/$hook; done
        rm $G/objects/info/alternates; mkfifo $G/objects/info/alternates $G/packed-refs $G/shallow"""
    async with open_dojo(await take_snapshot(repo)) as dojo:
        assert [each.subject for each in (await commits_of(dojo, script)).made] == ["a"]
    assert not (tmp_path / "ran").exists()


async def test_a_file_that_the_harness_rewrote_is_not_the_agents_change(repo):
    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(LAYOUT) as slot:
        slot.show("app.py", b"as the harness wants it\n")
        sh(slot.worktree, TOOLS + "c a")
        commits = await slot.take_commits(await slot.take_patch())
    assert (commits.made[0].files, commits.uncommitted) == (["a"], ())
