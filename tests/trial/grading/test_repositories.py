import shutil

import pytest

from tests.dojo.repositories import as_user, contents, make_repository, sh, write
from tests.trial.grading.parts import contest, controls, notes, patch_of, repository, verdicts

FILES = {"old": "many\nlines\n", "gone": "x", "tool": "y", "text": "a\r\n", "blob": "\0a"}
WORK = """git mv old 'new name'; git rm -q gone; git commit -qm moved; chmod +x tool; ln -s tool link
    printf 'b\\r\\n' >> text; printf '\\0b' > blob; echo z > 'é"*'"""
DONE = {"new name": "many\nlines\n", "tool": "+x y", "link": "-> tool", "text": "a\r\nb\r\n"}
DONE |= {"blob": "\0b", 'é"*': "z\n"}


@pytest.mark.parametrize(
    ("folder", "keys", "applied_in"),
    [(".", {"own_repository": True}, "."), ("apps/b é", {}, "."), ("app", {"ref": "HEAD"}, "app")],
)
def test_the_patch_applies_to_the_users_repository(lab, folder, keys, applied_in):
    repo = repository(lab, {f"{folder}/{name}": text for name, text in FILES.items()})
    task = {"checks": ['test -x tool && test ! -e gone && git apply -R --check "$HK_PATCH"']}
    trial = controls(lab.run(contest({"a": WORK}, task, workspace={"path": f"repo/{folder}", **keys})))["a"]
    assert trial["verdict"] == "pass", trial["reason"]
    sh(repo / applied_in, "git apply", stdin=patch_of(lab, trial))
    assert contents(repo / folder) == DONE


def test_a_submodule_in_a_repository_without_commits(lab):
    make_repository(lab.folder / "library", {"code": "a\n"})
    repo = write(lab.folder / "repo", {"app": ""})
    as_user(repo, f"git init -q; git -c protocol.file.allow=always submodule -q add {lab.folder}/library lib")
    result = lab.run(contest({"a": "echo b >> lib/code"}, workspace="repo"))
    assert result["pins"]["commit"] is None
    sh(repo, "git apply", stdin=patch_of(lab, controls(result)["a"]))
    assert (repo / "lib/code").read_text() == "a\nb\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("keys", [{}, {"ref": "HEAD"}])
def test_lfs_files_have_their_content_and_take_the_patch(lab, keys):
    repo = write(lab.folder / "repo", {"a.bin": "\0weights"})
    as_user(repo, "git init -q; git lfs install --local; git lfs track '*.bin'; git add -A; git commit -qm a")
    assert "git-lfs" in sh(repo, "git show HEAD:a.bin")
    agent = "grep -q weights a.bin && printf 2 >> a.bin"
    trial = controls(lab.run(contest({"a": agent}, workspace={"path": "repo", **keys})))["a"]
    sh(repo, "git -c filter.lfs.process= -c filter.lfs.required=false apply", stdin=patch_of(lab, trial))
    assert (repo / "a.bin").read_text() == "\0weights2"


def test_only_the_patch_sways_a_check_and_the_timeline_says_what_was_dropped(lab):
    repository(lab, {".gitignore": "deps/\ndist/\n*.log\n"})
    hook = '"$(git rev-parse --git-common-dir)/hooks/pre-commit"'
    agents = {
        "ignored": "echo yes > a.log",
        "kept": "echo yes > deps/lib",
        "config": "git config user.name yes",
        "hook": f"printf '#!/bin/sh\\necho yes' > {hook}; chmod +x {hook}",
        "straggler": "(until test -e started; do sleep 0.05; done; echo yes > a.log) &",
        "output": "mkdir dist; echo yes > dist/app",
    }
    look = "touch started; cat a.log deps/lib dist/app; git config user.name; git commit --allow-empty -m a"
    task = {"checks": [f"({look}) 2>&1 | grep yes"], "outputs": ["dist"]}
    workspace = {"path": "repo", "setup": "mkdir deps; echo no > deps/lib", "keep": ["deps"]}
    result = lab.run(contest(agents, task, workspace=workspace))
    assert verdicts(result) == dict.fromkeys(agents, "fail") | {"output": "pass"}
    said = {agent: notes(lab, trial) for agent, trial in controls(result).items()}
    assert "a.log" in said["ignored"] and "`outputs`" in said["ignored"]
    assert "deps/lib" in said["kept"] and not said["output"]
