import hashlib

import pytest
import trio

from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.dojo.git import execute
from hardknock_chaos.dojo.snapshots.snapshot import find_snapshot, rules_within, take_snapshot
from hardknock_chaos.dojo.worktrees.pool import open_dojo
from hardknock_chaos.dojo.worktrees.worktree import Layout
from hardknock_chaos.errors import HarnessError, UsageError
from tests.dojo.repositories import (
    ODD_NAMES,
    as_user,
    contents,
    files_in,
    fingerprint,
    make_repository,
    sh,
    write,
)

pytestmark = pytest.mark.usefixtures("private_home")
with_and_without_ref = pytest.mark.parametrize("ref", [None, "HEAD"])


async def test_no_workspace_is_an_empty_one():
    snapshot = await take_snapshot(None)
    assert (snapshot.commit, snapshot.dirty, await files_in(snapshot)) == (None, None, {})


async def test_files_are_taken_as_they_are_now_and_a_ref_as_it_was(repo):
    committed = contents(repo)
    clean = await take_snapshot(repo)
    assert (clean.commit, clean.dirty) == (sh(repo, "git rev-parse HEAD"), False)
    sh(repo, "echo edit > app.py; echo new > new; rm tests/test_open.py; mv lib moved; ln -s moved lib")
    expected = contents(repo)
    write(repo, {"debug.log": ""})
    now = await take_snapshot(repo)
    assert now.dirty
    assert await files_in(now) == expected
    assert await take_snapshot(repo, "main") == clean
    assert await files_in(clean) == committed


@pytest.mark.parametrize("setting", ["", "[core]\nexcludesFile = ~/mine\n"])
async def test_the_users_ignore_rules_count_but_not_for_tracked_files(repo, private_home, setting):
    write(private_home, {".gitconfig": setting, "mine" if setting else ".config/git/ignore": "*.swp\n"})
    write(repo, {".git/info/exclude": "notes\n", "notes": "", "a.swp": "", "kept.log": "x"})
    sh(repo, "git add -f kept.log")
    assert (await files_in(await take_snapshot(repo))).keys() == contents(repo).keys() - {"notes", "a.swp"}
    plain = write(repo.parent / "plain", {".gitignore": "*.o\n", "a.o": "", "a.swp": "", "a.c": ""})
    assert (await files_in(await take_snapshot(plain))).keys() == {".gitignore", "a.c"}


@pytest.mark.parametrize("script", ["true", "git init -q", "mkdir .git"])
async def test_a_folder_without_commits_has_no_commit_or_dirty_state(tmp_path, script):
    sh(write(tmp_path / "plain", {"a": "1"}), script)
    snapshot = await take_snapshot(tmp_path / "plain")
    assert (snapshot.commit, snapshot.dirty, await files_in(snapshot)) == (None, None, {"a": "1"})


async def test_a_folder_that_its_repository_ignores_is_a_plain_folder(repo):
    snapshot = await take_snapshot(write(repo / "deps/demo", {"a.log": "1"}))
    assert (snapshot.commit, await files_in(snapshot)) == (None, {"a.log": "1"})


@with_and_without_ref
async def test_a_subfolder_is_the_root_and_keeps_the_ignore_rules_above_it(repo, ref):
    as_user(repo, "printf '/tests/out\\n/top\\n' >> .gitignore; git commit -qam more; echo edit > app.py")
    snapshot = await take_snapshot(repo / "tests", ref)
    assert snapshot.dirty is False
    assert await files_in(snapshot) == contents(repo / "tests")
    async with open_dojo(await find_snapshot(snapshot.tree)) as dojo, dojo.slot(Layout()) as slot:
        write(slot.worktree, {"__pycache__/a.pyc": "", "out": "", "top": "", "secret/out": ""})
        assert (await slot.take_patch()).paths == ("secret/out", "top")


@with_and_without_ref
async def test_a_linked_worktree_is_a_workspace(repo, ref):
    as_user(repo, "git worktree add -q ../linked; cd ../linked; echo other > app.py; git commit -qam other")
    assert await files_in(await take_snapshot(repo.parent / "linked", ref)) == contents(
        repo.parent / "linked"
    )


@with_and_without_ref
async def test_odd_names_links_and_modes_survive(repo, ref):
    write(repo, dict.fromkeys(ODD_NAMES, "odd"))
    as_user(repo, "ln -s nowhere a; ln -s lib b; chmod +x app.py; git add -A; git commit -qm odd")
    assert await files_in(await take_snapshot(repo, ref)) == contents(repo)


@with_and_without_ref
async def test_our_own_output_is_left_out_and_is_not_dirt(repo, ref, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo / "cache"))
    expected = contents(repo)
    del expected["lib/long.txt"]
    write(repo, {"reports/a": ""})
    snapshot = await take_snapshot(repo, ref, [repo / "reports", repo / "lib", repo / "app", repo.parent])
    assert (snapshot.dirty, await files_in(snapshot)) == (False, expected)


@with_and_without_ref
async def test_a_submodule_becomes_plain_files(repo, ref):
    make_repository(repo.parent / "library", {"code.py": "shared\n"})
    as_user(repo, "git -c protocol.file.allow=always submodule -q add ../library sub; git commit -qm sub")
    before = fingerprint(repo)
    snapshot = await take_snapshot(repo, ref)
    inside = {name: text for name, text in (await files_in(snapshot)).items() if name.startswith("sub")}
    assert (snapshot.dirty, inside) == (False, {"sub/code.py": "shared\n"})
    assert fingerprint(repo) == before
    write(repo, {"sub/code.py": "edited\n"})
    assert (await take_snapshot(repo)).dirty
    sh(repo, "rm -rf sub .git/modules")
    with pytest.raises(UsageError, match="git submodule update"):
        await take_snapshot(repo, "HEAD")


async def test_a_nested_repository_becomes_plain_files(repo):
    write(make_repository(repo / "inner", {".gitignore": "junk\n", "a": "1"}), {"junk": "", "b": ""})
    inside = {name for name in await files_in(await take_snapshot(repo)) if name.startswith("inner")}
    assert inside == {"inner/.gitignore", "inner/a", "inner/b"}


async def test_lfs_files_have_their_real_content(repo):
    oid = hashlib.sha256(b"weights").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 7\n"
    write(repo, {".gitattributes": "*.bin filter=lfs\n", "lib/a.bin": pointer, "lib/sample.txt": pointer})
    as_user(repo, "git add -A; git commit -qm lfs")
    with pytest.raises(UsageError, match=r"(?s)a\.bin.*git lfs fetch"):
        await take_snapshot(repo / "lib", "HEAD")
    with pytest.raises(UsageError, match=r"(?s)content of a\.bin\..*git lfs pull"):
        await take_snapshot(repo / "lib")
    write(repo, {f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "weights", "lib/a.bin": "weights"})
    for ref in ("HEAD", None):
        found = await files_in(await take_snapshot(repo / "lib", ref))
        assert (found["a.bin"], found["sample.txt"]) == ("weights", pointer)


@with_and_without_ref
async def test_the_hosts_git_settings_change_nothing_and_run_nothing(repo, private_home, monkeypatch, ref):
    write(repo, {"dos.txt": "a\r\n$Id$\n"})
    as_user(repo, "git add -A; git commit -qm dos; echo '* text filter=x' > .gitattributes")
    as_user(repo, "echo 'app.py ident' >> .gitattributes")
    as_user(repo, "git add .gitattributes; git commit -qm attributes .gitattributes; touch app.py")
    alarm = write(private_home, {"hooks/post-index-change": f"#!/bin/sh\ntouch {private_home}/ran\n"})
    alarm /= "hooks/post-index-change"
    alarm.chmod(0o755)
    settings = (
        f"[core]\nautocrlf = true\nhooksPath = {alarm.parent}\nfsmonitor = {alarm}\n"
        f'[filter "x"]\nclean = {alarm}\nsmudge = {alarm}\nrequired = true\n[diff]\nexternal = {alarm}\n'
    )
    write(private_home, {".gitconfig": settings})
    write(repo, {".git/config": (repo / ".git/config").read_text() + settings})
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(repo / ".git/objects"))
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=0")
    before = fingerprint(repo)
    async with open_dojo(await take_snapshot(repo, ref)) as dojo, dojo.slot(Layout()) as slot:
        assert contents(slot.worktree) == contents(repo)
        write(slot.worktree, {"dos.txt": "b\r\n$Id$\n"})
        assert (await slot.take_patch()).diff.endswith(b"\n-a\r\n+b\r\n $Id$\n")
    assert not (private_home / "ran").exists()
    assert fingerprint(repo) == before


@pytest.mark.parametrize("ref", ["nope", "--all", "", "HEAD:app.py"])
async def test_a_bad_ref_is_refused(repo, ref):
    with pytest.raises(UsageError, match="is not a commit"):
        await take_snapshot(repo, ref)


async def test_a_workspace_that_cannot_be_used_is_refused(repo, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="not a folder"):
        await take_snapshot(repo / "missing")
    with pytest.raises(UsageError, match="not part of a git repository"):
        await take_snapshot(write(tmp_path / "plain", {"a": ""}), "main")
    with pytest.raises(UsageError, match="has no folder 'new/'"):
        await take_snapshot(write(repo / "new", {"a": ""}), "main")
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo / "app.py"))
    with pytest.raises(HarnessError, match="XDG_CACHE_HOME"):
        await take_snapshot(repo)


async def test_snapshots_taken_at_once_agree_and_can_be_found_later(repo):
    taken = set()

    async def take():
        taken.add(await take_snapshot(repo))

    async with trio.open_nursery() as nursery:
        for _ in range(6):
            nursery.start_soon(take)
    (snapshot,) = taken
    assert await find_snapshot(snapshot.tree) == snapshot
    assert await find_snapshot("0" * 40) is None
    assert await find_snapshot("../config") is None


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("./tests/", "tests/a/b", "tests2/a"),
        ("*.key", "a.key", "sub/a.key"),
        ("**/*.key", "a.key", "a.keys"),
        ("a/**/z", "a/b/c/z/file", "b/z"),
        ("pages/[id].tsx", "pages/[id].tsx", "pages/x.tsx"),
    ],
)
def test_path_patterns(pattern, inside, outside):
    assert PathSet([pattern]).among([inside, outside]) == {inside}


def test_ignore_rules_are_reworded_for_a_subfolder():
    rules = "# note\n*.o\n/top\napp/out/\n!/a*/keep.o\nother/x\n**/app/gen\n/app/\n"
    assert rules_within(rules, "app").split() == ["*.o", "/out/", "!/keep.o", "**/app/gen", "/gen"]


async def test_a_partial_clone_is_not_made_to_fetch(repo):
    as_user(repo, "echo newer > app.py; git commit -qam newer; git config uploadpack.allowFilter true")
    sh(repo.parent, f"git clone -q --filter=blob:none file://{repo} partial")
    before = fingerprint(repo.parent / "partial")
    with pytest.raises(UsageError, match="partial clone"):
        await take_snapshot(repo.parent / "partial", "HEAD~")
    assert fingerprint(repo.parent / "partial") == before


def test_git_is_started_again_if_ctrl_c_struck_before_it_began(tmp_path, monkeypatch):
    execute(["--version"], {})  # GitPython starts git once on import.
    (fake := tmp_path / "git").write_text('#!/bin/sh\nmkdir "$0.struck" 2>/dev/null && kill -INT $$\ncat\n')
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    assert execute(["status"], {}, b"input") == (0, b"input", "")


async def test_a_checkout_without_its_submodule_is_refused(repo):
    make_repository(repo.parent / "library", {"code.py": "shared\n"})
    as_user(repo, "git -c protocol.file.allow=always submodule -q add ../library lib/sub; git commit -qm sub")
    sh(repo.parent, "git clone -q repo clone")
    with pytest.raises(UsageError, match=r"(?s)lib/sub is not checked out.*git submodule update"):
        await take_snapshot(repo.parent / "clone/lib")
    sh(repo.parent / "clone", "rmdir lib/sub; rm app.py; mkdir app.py")
    assert (await take_snapshot(repo.parent / "clone")).dirty


async def test_a_sparse_clone_that_lacks_its_ignore_rules_is_refused_with_a_fix_that_works(repo):
    sh(repo, "git config uploadpack.allowFilter true")
    sh(repo.parent, f"git clone -q --filter=blob:none --no-checkout file://{repo} partial")
    partial = repo.parent / "partial"
    sh(partial, "git sparse-checkout set --no-cone /lib/; git checkout -q; touch lib/secret.log")
    if sh(partial, "git rev-list --objects --missing=print HEAD").count("?") > 3:  # Some gits fetch them.
        with pytest.raises(UsageError, match="partial clone") as refusal:
            await take_snapshot(partial)
        sh(partial, refusal.value.fix.split("`")[1])
    assert set(await files_in(await take_snapshot(partial))) - {".gitignore"} == {"lib/long.txt"}


async def test_a_ref_has_the_files_that_a_checkout_would(repo):
    rules = "*.bat text eol=crlf\n*.c ident\n*.rc text working-tree-encoding=UTF-16LE\n"
    write(repo, {".gitattributes": rules, "lib/a.bat": "a\nb\n", "lib/a.c": "$Id$\n", "lib/a.rc": "a\0\n\0"})
    as_user(repo, "git add -A; git commit -qm attributes; git clone -q . ../clone")
    found = await files_in(await take_snapshot(repo / "lib", "HEAD"))
    assert found == contents(repo.parent / "clone/lib") and found["a.bat"] == "a\r\nb\r\n"


async def test_the_line_ends_that_the_users_git_wrote_are_no_change(repo, private_home):
    write(private_home, {".gitconfig": "[core]\nautocrlf = true\n"})
    sh(repo.parent, "git -c core.autocrlf=true clone -q repo clone; touch -d tomorrow clone/app.py")
    assert (await take_snapshot(repo.parent / "clone")).dirty is False
    write(repo.parent / "clone", {"app.py": "price = 2\r\n"})
    assert (await take_snapshot(repo.parent / "clone")).dirty


def test_a_git_that_would_obey_the_users_settings_is_refused(lab, tmp_path):
    (fake := tmp_path / "git").write_text("#!/bin/sh\necho git version 2.31.8\n")
    fake.chmod(0o755)
    lab.campaign({"agent": {"command": "true"}})
    error = lab.json("run", "campaign.yaml", env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, exit_code=4)["error"]
    assert "2.31.8 is too old" in error["cause"] and "2.32" in error["fix"]
