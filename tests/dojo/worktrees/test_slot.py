import shutil
import time

import pytest

from hardknock_chaos.dojo.snapshots.snapshot import take_snapshot
from hardknock_chaos.dojo.worktrees.agent_repository import AgentRepository
from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from tests.dojo.repositories import ODD_NAMES, as_user, contents, fingerprint, sh, write

HIDING = Layout(hidden=("tests/secret",))
EVERYTHING = (".gitignore", "app.py", "lib/long.txt", "tests/secret/grader.py", "tests/test_open.py")
EDIT = "echo 'price = 2' > app.py"
either_kind = pytest.mark.parametrize("own_repository", [False, True])

# What an agent does, and the paths that its patch must have.
AGENTS = {
    "nothing": ("true", ()),
    "rewrites the same bytes": ("cp app.py x; mv x app.py; mkdir empty", ()),
    "ordinary work": (
        "printf '\\0\\1' > blob; chmod +x app.py; mv lib/long.txt moved; rm tests/test_open.py; ln -s x link",
        ("app.py", "blob", "lib/long.txt", "link", "moved", "tests/test_open.py"),
    ),
    "commits": (f"git checkout -qb fix; {EDIT}; git commit -qam fix; echo x > new", ("app.py", "new")),
    "stashes": (f"{EDIT}; git stash -q", ()),
    "skip-worktree": (f"git update-index --skip-worktree app.py; {EDIT}", ("app.py",)),
    "assume-unchanged": (f"git update-index --assume-unchanged app.py; {EDIT}", ("app.py",)),
    "same size and mtime": (f"cp -p app.py old; {EDIT}; touch -r old app.py; rm old", ("app.py",)),
    "attributes": (
        "echo '* text -diff' > .gitattributes; printf 'a\\r\\n' > app.py",
        (".gitattributes", "app.py"),
    ),
    "ignores its file": ("echo new >> .gitignore; echo x > new", (".gitignore", "new")),
    "ignores a folder": ("mkdir d; echo '*' > d/.gitignore; echo x > d/x", ("d/.gitignore", "d/x")),
    "adds an ignored file": ("rm .gitignore; echo x > a.log; git add -A; git commit -qm x", (".gitignore",)),
    "leaves caches": ("mkdir lib/__pycache__; echo x > lib/__pycache__/a.pyc", ()),
    "nested repository": ("cd lib; git init -q; echo x > new; git add new", ("lib/new",)),
    "deletes .git": (f"rm -rf .git; {EDIT}", ("app.py",)),
    "replaces .git": (f"rm -rf .git; git init -q; {EDIT}; git add -A", ("app.py",)),
    "leaves a lock": (f'touch "$(git rev-parse --git-path index.lock)"; {EDIT}', ("app.py",)),
    "deletes the worktree": ('rm -rf "$(dirname "$PWD")"', EVERYTHING),
    "links the worktree": ("cd ..; rm -rf workspace; ln -s $OUTSIDE workspace", EVERYTHING),
    "links a folder": ("rm -r lib; ln -s $OUTSIDE lib", ("lib", "lib/long.txt")),
    "swaps file and folder": (
        "rm -r app.py lib; mkdir app.py; echo x > app.py/x; echo y > lib",
        ("app.py", "app.py/x", "lib", "lib/long.txt"),
    ),
    "names that git sorts around a folder": (
        "mkdir -p a/b; for f in a/b/c a/b.c a.b a0; do echo $f > $f; done; ln -s ./a// to",
        ("a.b", "a/b.c", "a/b/c", "a0", "to"),
    ),
    "a large file": ("head -c 300000 /dev/urandom > large; : > app.py", ("app.py", "large")),
    "closes files": ("echo x > lib/new; chmod 0 lib/new lib app.py .", ("lib/new",)),
    "makes pipes": ("rm app.py; mkfifo app.py pipe", ("app.py",)),
}


@either_kind
@pytest.mark.parametrize("agent", AGENTS)
async def test_the_patch_is_exact_the_checks_see_only_it_and_the_slot_recovers(repo, agent, own_repository):
    script, paths = AGENTS[agent]
    outside = write(repo.parent / "outside", {"long.txt": "not ours", "app.py": "not ours"})
    untouched, start = fingerprint(outside), contents(repo)
    async with open_dojo(await take_snapshot(repo), own_repository=own_repository) as dojo:
        async with dojo.slot(Layout()) as slot:
            sh(slot.worktree, script, OUTSIDE=str(outside))
            patch = await slot.take_patch()
            assert patch.paths == paths
            written = {name: text for name, text in contents(slot.worktree).items() if name in paths}
            await slot.prepare_checks()
            if paths:
                sh(repo, "git apply", patch.diff)
            assert contents(slot.worktree) == contents(repo)
            assert all(contents(repo)[name] == text for name, text in written.items() if text is not None)
            assert sh(slot.worktree, "git rev-list --all --count") == "1"
        async with dojo.slot(Layout()) as again:
            assert again.worktree == slot.worktree
            assert contents(again.worktree) == start
            assert (again.worktree / ".git").is_dir() == own_repository
            assert sh(again.worktree, "git diff-files; git status -s --ignored; git branch") == "* main"
            sh(again.worktree, script, OUTSIDE=str(outside))
        async with dojo.slot(Layout()) as third:
            assert contents(third.worktree) == start
    assert fingerprint(outside) == untouched
    assert not dojo.root.exists()


async def test_odd_names_are_in_the_patch(repo):
    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(Layout()) as slot:
        expected = contents(write(slot.worktree, dict.fromkeys(ODD_NAMES, "odd")))
        patch = await slot.take_patch()
        await slot.prepare_checks()
        sh(repo, "git apply", patch.diff)
        assert contents(repo) == contents(slot.worktree) == expected
        assert set(patch.paths) ^ set(ODD_NAMES) == {"caf\\xe9", "caf\udce9"}


async def test_outputs_are_work_although_ignored(repo):
    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(Layout(outputs=("dist/",))) as slot:
        write(slot.worktree, {"dist/app.js": "built", "build.log": ""})
        assert (await slot.take_patch()).paths == ("dist/app.js",)
        await slot.prepare_checks()
        assert contents(slot.worktree) == contents(repo) | {"dist/app.js": "built"}


@either_kind
async def test_hidden_files_are_in_no_object_that_the_agent_can_reach(repo, own_repository):
    secret = sh(repo, "git rev-parse HEAD:tests/secret/grader.py")
    async with open_dojo(await take_snapshot(repo), own_repository=own_repository) as dojo:
        assert (await dojo.base(HIDING)).hidden == {"tests/secret/grader.py"}
        for layout in (Layout(), HIDING, HIDING, Layout(hidden=("**/grader.*",))):
            async with dojo.slot(layout) as slot:
                visible = not layout.hidden
                assert (slot.worktree / "tests/secret").exists() == visible
                assert (
                    secret in sh(slot.worktree, "git cat-file --batch-all-objects --batch-check")
                ) == visible
                assert ("grader" in sh(slot.worktree, "git ls-files; git ls-tree -r HEAD")) == visible
                assert sh(slot.worktree, "git status --porcelain; git fsck") == ""
                assert (await slot.take_patch()).paths == ()
                await slot.prepare_checks()
                assert contents(slot.worktree) == contents(repo)
            assert (slot.worktree / "tests/secret/grader.py").exists() == visible


@pytest.mark.parametrize(
    "script",
    [
        "mkdir tests/secret; echo pass > tests/secret/grader.py; echo skip > tests/secret/conftest.py",
        "mkdir -p tests/secret/grader.py; echo x > tests/secret/grader.py/x",
        "ln -s $OUTSIDE/secret tests/secret",
        "rm -r tests; ln -s $OUTSIDE tests",
    ],
)
async def test_hidden_paths_are_put_back_over_the_patch(repo, script):
    outside = write(repo.parent / "outside", {"secret/grader.py": "pass"})
    untouched = fingerprint(outside)
    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(HIDING) as slot:
        sh(slot.worktree, script, OUTSIDE=str(outside))
        patch = await slot.take_patch()
        assert "tests/secret/grader.py" in patch.paths
        await slot.prepare_checks()
        assert contents(slot.worktree / "tests/secret") == contents(repo / "tests/secret")
    assert fingerprint(outside) == untouched


@either_kind
async def test_hooks_and_config_left_by_the_agent_never_run(repo, own_repository):
    script = f"""
        hook="$(git rev-parse --path-format=absolute --git-path hooks)/post-index-change"
        printf '#!/bin/sh\\ntouch {repo.parent}/ran\\n' > "$hook"; chmod +x "$hook"
        for key in core.fsmonitor filter.x.clean diff.external; do git config $key "'$hook'"; done
        echo '* filter=x' > .gitattributes; {EDIT}
        git add app.py; rm {repo.parent}/ran
    """
    snapshot = await take_snapshot(repo)
    async with open_dojo(snapshot, own_repository=own_repository) as dojo, dojo.slot(Layout()) as slot:
        sh(slot.worktree, script)
        await slot.take_patch()
        await slot.prepare_checks()
        assert "+price = 2" in sh(slot.worktree, "git add -A; git diff HEAD")
    assert not (repo.parent / "ran").exists()


async def test_a_checks_git_sees_a_quick_edit_of_the_same_size(repo, monkeypatch):
    """Git compares times in whole seconds, and trusts them for any file that is older than its index."""
    write_repository = AgentRepository.write

    def in_the_next_second(*arguments):
        time.sleep(1.02 - time.time() % 1)
        return write_repository(*arguments)

    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(Layout()) as slot:
        sh(slot.worktree, f"{EDIT}; git config core.editor x")
        await slot.take_patch()
        monkeypatch.setattr(AgentRepository, "write", in_the_next_second)
        await slot.prepare_checks()
        assert "+price = 2" in sh(slot.worktree, "git -c core.checkStat=minimal diff")


@either_kind
async def test_no_git_command_reaches_the_users_repository_or_the_store(repo, own_repository):
    as_user(repo, "git branch precious; echo draft > app.py; git stash -q; echo unsaved > app.py")
    before = fingerprint(repo)
    script = """
        set +e
        git stash pop; git stash clear; git branch -D precious; git config user.name agent
        echo 'exit 1' > "$(git rev-parse --git-path hooks)/pre-commit"
        git commit --allow-empty -m x; git push; git push --mirror --force origin
        git checkout --orphan other; git rm -rf .; git branch -D main; git reflog expire --expire=now --all
        git repack -ad; git gc --prune=now --aggressive; git prune; git worktree prune
    """
    snapshot = await take_snapshot(repo)
    async with open_dojo(snapshot, own_repository=own_repository) as dojo:
        async with dojo.slot(Layout()) as slot, dojo.slot(Layout()) as neighbour:
            sh(slot.worktree, script)
            assert sh(neighbour.worktree, "git fsck; git show HEAD:app.py") == "unsaved"
        async with dojo.slot(Layout()) as slot, dojo.slot(Layout()) as neighbour:
            assert contents(slot.worktree) == contents(neighbour.worktree) == contents(repo)
    assert fingerprint(repo) == before


async def test_git_without_a_dot_git_does_not_find_a_repository_around_the_cache(repo, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo / "cache"))
    write(repo, {"app.py": "unsaved"})
    async with open_dojo(await take_snapshot(repo)) as dojo, dojo.slot(Layout()) as slot:
        sh(slot.worktree, "rm .git; git reset --hard || true")
        assert sh(repo, "git status --porcelain") == "M app.py"


@either_kind
async def test_git_paths_are_all_that_git_needs(repo, own_repository):
    snapshot = await take_snapshot(repo)
    async with open_dojo(snapshot, own_repository=own_repository) as dojo, dojo.slot(Layout()) as slot:
        needed = (slot.worktree, *slot.git_paths)
        shutil.rmtree(snapshot.store)
        for path in list(dojo.root.rglob("*")):
            if path.is_file() and not any(map(path.is_relative_to, needed)):
                path.unlink()
        assert sh(slot.worktree, f"{EDIT}; git commit -qam x; git show HEAD~:app.py") == "price = 1"


async def test_private_folders_end_with_the_loan_and_copies_outlast_it(repo, tmp_path):
    async with open_dojo(await take_snapshot(repo)) as dojo:
        async with dojo.slot(Layout()) as slot:
            first, second = slot.new_folder(), slot.new_folder()
            assert first != second
            assert not first.is_relative_to(slot.worktree)
            sh(first, "mkdir -p a/b; touch a/b/c; chmod 0 a/b a")
            sh(slot.worktree, "mkfifo pipe; ln -s /nowhere link; echo x > a.log")
            await slot.copy_to(tmp_path / "kept")
        assert not first.exists()
    assert contents(tmp_path / "kept") == contents(repo) | {"link": "-> /nowhere", "a.log": "x\n"}
    assert not (tmp_path / "kept/.git").exists()


async def test_the_checks_see_the_agents_modes_and_the_next_trial_those_of_setup(repo):
    async def setup(worktree, _):
        sh(worktree, "echo s > made; chmod 600 made")

    async with open_dojo(await take_snapshot(repo), setup=setup) as dojo:
        async with dojo.slot(Layout()) as slot:
            before = sh(slot.worktree, "stat -c %a app.py lib made")
            sh(slot.worktree, "mkdir -m 700 d; echo k > d/key; chmod 666 d/key app.py made; chmod 777 lib")
            await slot.take_patch()
            await slot.prepare_checks()
            assert sh(slot.worktree, "stat -c %a d d/key app.py lib").split() == ["700", "666", "666", "777"]
        async with dojo.slot(Layout()) as slot:
            assert sh(slot.worktree, "stat -c %a app.py lib made") == before


async def test_no_mode_is_set_through_a_link_that_was_put_back(repo):
    outside = write(repo.parent / "outside", {"inner/file": ""})
    untouched = fingerprint(outside)

    async def setup(worktree, _):
        sh(worktree, f"ln -s {outside} linked.log")

    async with open_dojo(await take_snapshot(repo), setup=setup) as dojo, dojo.slot(Layout()) as slot:
        sh(slot.worktree, "rm linked.log; mkdir linked.log; mkdir -m 777 linked.log/inner")
        assert (await slot.take_patch()).undone == ("linked.log",)
        await slot.prepare_checks()
    assert fingerprint(outside) == untouched


@pytest.mark.parametrize("ref", [None, "HEAD"])
async def test_a_patch_applies_to_a_repository_of_sha_256(tmp_path, private_home, ref):
    (repo := tmp_path / "new").mkdir()
    sh(repo, "git init -q --object-format=sha256; echo 'price = 1' > app.py; git add -A")
    sh(repo, "git -c user.name=Tester -c user.email=tester@example.invalid commit -qm first")
    async with open_dojo(await take_snapshot(repo, ref)) as dojo, dojo.slot(Layout()) as slot:
        sh(slot.worktree, f"{EDIT}; echo x > new")
        (tmp_path / "patch").write_bytes((await slot.take_patch()).diff)
        await slot.prepare_checks()
        sh(repo, "git apply ../patch")
        assert contents(slot.worktree) == contents(repo) == {"app.py": "price = 2\n", "new": "x\n"}
