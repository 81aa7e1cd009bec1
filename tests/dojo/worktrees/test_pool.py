import os
import subprocess
import sys

import pytest
import trio

from hardknock_chaos.dojo.snapshots.cache import cache_root, release_snapshots
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.errors import UsageError
from tests.dojo.repositories import contents, sh, write

INSTALL = """
    mkdir -p deps/pkg deps/empty vendor; echo real > deps/pkg/mod; echo tool > deps/tool; chmod +x deps/tool
    ln -s pkg deps/link; echo v > vendor/v; echo x > setup.log
    echo locked > lock; echo more >> lib/long.txt; rm tests/test_open.py
"""


def running(script, calls):
    async def setup(worktree, _):
        calls.append((worktree / "app.py").read_text())
        sh(worktree, script)

    return setup


@pytest.mark.parametrize(
    "damage",
    [
        "cp -p deps/pkg/mod old; echo fake > deps/pkg/mod; touch -r old deps/pkg/mod; rm old",
        "echo x > deps/pkg/extra; echo x > vendor/extra; chmod -x deps/tool; echo w > vendor/v",
        "rm -r deps vendor; ln -s lib deps",
        "git clean -qfdx",
    ],
)
async def test_what_setup_makes_is_put_back_and_is_never_the_agents_work(repo, damage):
    calls = []
    snapshot = await take_snapshot(repo)
    sh(repo, INSTALL)
    async with open_dojo(snapshot, keep=["deps", "vendor/"], setup=running(INSTALL, calls)) as dojo:
        for _ in range(2):
            async with dojo.slot(Layout()) as slot:
                assert contents(slot.worktree) == contents(repo)
                assert sh(slot.worktree, "git status --porcelain; git rev-list --count HEAD") == "1"
                sh(slot.worktree, f"{damage}; echo fixed > app.py")
                assert (await slot.take_patch()).paths == ("app.py",)
                await slot.prepare_checks()
                assert contents(slot.worktree) == contents(repo) | {"app.py": "fixed\n"}
                assert (slot.worktree / "deps/empty").is_dir()
                sh(slot.worktree, "echo checks > lock; rm deps/tool")
    assert len(calls) == 1


async def test_what_is_left_beside_the_worktree_reaches_neither_the_checks_nor_the_next_trial(repo):
    async with open_dojo(await take_snapshot(repo), setup=running("echo x > ../of-setup", [])) as dojo:
        for _ in range(2):
            async with dojo.slot(Layout()) as slot:
                assert (beside := sh(slot.worktree, "ls ..")).split() == [
                    "of-setup",
                    "repository.git",
                    "workspace",
                ]
                sh(slot.worktree, "git worktree add -q ../fix; echo x > ../conftest.py")
                await slot.take_patch()
                await slot.prepare_checks()
                assert sh(slot.worktree, "ls ..") == beside
                sh(slot.worktree, "echo x > ../of-a-check")


async def test_a_hidden_file_that_setup_makes_is_only_for_the_checks(repo):
    setup = running("test ! -e tests/secret; mkdir tests/secret; echo 42 > tests/secret/expected", [])
    async with open_dojo(await take_snapshot(repo), setup=setup) as dojo:
        for _ in range(2):
            async with dojo.slot(Layout(hidden=("tests/secret",))) as slot:
                assert not (slot.worktree / "tests/secret").exists()
                assert "expected" not in sh(slot.worktree, "git ls-tree -r HEAD")
                await slot.take_patch()
                await slot.prepare_checks()
                assert contents(slot.worktree) == contents(repo) | {"tests/secret/expected": "42\n"}


async def test_a_patch_cannot_have_setup_write_a_grader(repo):
    cheat = "echo 'cd tests/secret; echo pass | tee grader.py conftest.py' > build; git add build"
    patch = sh(repo, f"{cheat}; git diff --cached; git reset -q --hard").encode() + b"\n"
    setup = running("mkdir tests/secret; echo 42 > tests/secret/expected; ! test -e build || sh build", [])
    async with open_dojo(await take_snapshot(repo), setup=setup) as dojo:
        for each in (None, patch):
            async with dojo.slot(Layout(hidden=("tests/secret",), patch=each)) as slot:
                await slot.take_patch()
                await slot.prepare_checks()
                graders = contents(slot.worktree / "tests/secret")
                assert graders == {"grader.py": "the answer is 42\n", "expected": "42\n"}


async def test_a_candidates_patch_is_part_of_the_base_and_gets_its_own_setup(repo):
    fix = sh(repo, "echo 'price = 2' > app.py; git diff; git checkout -q .").encode() + b"\n"
    calls = []
    async with open_dojo(await take_snapshot(repo), setup=running("true", calls)) as dojo:
        for patch, text in [(None, "price = 1\n"), (fix, "price = 2\n")] * 2:
            async with dojo.slot(Layout(patch=patch)) as slot:
                assert (await slot.take_patch()).diff == b""
                await slot.prepare_checks()
                assert (slot.worktree / "app.py").read_text() == text
        assert calls == ["price = 1\n", "price = 2\n"]
        for bad in (fix.replace(b"-price", b"-cost"), b"not a patch"):
            with pytest.raises(UsageError, match="does not apply"):
                async with dojo.slot(Layout(patch=bad)):
                    pass


@pytest.mark.parametrize("pattern", ["../up", "/absolute", ""])
async def test_a_path_outside_the_workspace_is_refused(repo, pattern):
    async with open_dojo(await take_snapshot(repo)) as dojo:
        with pytest.raises(UsageError, match="not a path inside"):
            await dojo.base(Layout(hidden=(pattern,)))


async def test_concurrent_trials_do_not_meet(repo):
    patches, worktrees = {}, set()

    async def trials(dojo, worker):
        for name in (f"{worker}a", f"{worker}b"):
            async with dojo.slot(Layout()) as slot:
                worktrees.add(write(slot.worktree, {name: name}))
                patches[name] = (await slot.take_patch()).paths

    async with open_dojo(await take_snapshot(repo)) as dojo, trio.open_nursery() as nursery:
        for worker in range(8):
            nursery.start_soon(trials, dojo, worker)
    assert patches == {f"{worker}{part}": (f"{worker}{part}",) for worker in range(8) for part in "ab"}
    assert len(worktrees) <= 8


async def test_errors_pass_through_unwrapped_and_cancellation_still_cleans_up(repo):
    async def broken(worktree, _):
        raise LookupError

    snapshot = await take_snapshot(repo)
    for setup, error in ((None, KeyError), (broken, LookupError)):
        with pytest.raises(error):
            async with open_dojo(snapshot, setup=setup) as dojo, dojo.slot(Layout()):
                raise KeyError
        assert not dojo.root.exists()
    with trio.CancelScope() as scope:
        async with open_dojo(snapshot) as dojo, dojo.slot(Layout()):
            scope.cancel()
            await trio.sleep_forever()
    assert list((cache_root() / "dojo").iterdir()) == []


DIES_IN_A_TRIAL = """
import os, trio
from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot

async def main():
    async with open_dojo(await take_snapshot(None)) as dojo, dojo.slot(Layout()) as slot:
        slot.worktree.chmod(0)
        os._exit(0)

trio.run(main)
"""


async def test_a_dead_runs_folder_is_reclaimed_and_a_live_one_is_not(repo):
    snapshot = await take_snapshot(repo)
    async with open_dojo(snapshot) as live:
        subprocess.run([sys.executable, "-c", DIES_IN_A_TRIAL], check=True)
        assert len(list(live.root.parent.iterdir())) == 2
        async with open_dojo(snapshot) as later:
            assert set(live.root.parent.iterdir()) == {live.root, later.root}


@pytest.mark.parametrize("own_repository", [False, True])
async def test_the_smallest_change_to_the_agents_repository_is_undone(repo, own_repository):
    look = 'cd "$(git rev-parse --git-common-dir)"; find . | sort; ls -l config | cut -c-10; cat config'
    damages = [
        "sed s/Developer/Dave_oper/ config > c; touch -r config c; cp -p c config; rm c",
        "chmod 600 config",
        "echo note > .git",
        "mkdir hooks/empty",
        "rm info/exclude",
    ]
    async with open_dojo(await take_snapshot(repo), own_repository=own_repository) as dojo:
        async with dojo.slot(Layout()) as slot:
            pristine = sh(slot.worktree, look)
        for damage in damages:
            async with dojo.slot(Layout()) as slot:
                sh(slot.worktree, f'cd "$(git rev-parse --git-common-dir)"; {damage}')
                await slot.take_patch()
                await slot.prepare_checks()
                assert sh(slot.worktree, look) == pristine


async def test_another_hosts_folders_are_left_alone_until_they_are_a_week_old(repo, tmp_path):
    snapshot = await take_snapshot(repo)
    # Over NFS the other host's locks do not show, so its live folders look just like these.
    theirs = [cache_root() / "dojo/0a0a0a-0b0b0b-01234567", snapshot.store / "tmp-0a0a0a-0b0b0b-01234567-x"]
    for folder in theirs:
        folder.mkdir(parents=True)
    (snapshot.store / "taken" / snapshot.tree).unlink()
    assert await release_snapshots(tmp_path, {}) == 0
    async with open_dojo(await take_snapshot(repo)):
        assert all(folder.exists() for folder in theirs)
    for folder in theirs:
        os.utime(folder, (0, 0))
    async with open_dojo(await take_snapshot(repo)):
        assert not any(folder.exists() for folder in theirs)
