"""`run --resume` refuses changed code wherever it lies, and not what the run itself wrote."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from hardknock_chaos.dojo.user_files import inventory
from hardknock_chaos.errors import UsageError
from tests.dojo.repositories import sh
from tests.scheduler.parts import ASK, SLIGHT, campaign, wait_until
from tests.scheduler.test_resume import EASY, Watcher, run, stored
from tests.support.lab import COMMAND

SHORT = {"limits": {"trials": 2, "concurrency": 1}}
LOGS = 'echo ran >> "$HK_CAMPAIGN_DIR/calls.txt"; echo $$ > "$HK_CAMPAIGN_DIR/$HK_TRIAL_ID"; '


def content(command=ASK, **keys):
    return campaign(command, profiles={"p": SLIGHT}, **EASY) | {"repeats": 3} | keys


def refusal(lab, whole):
    with pytest.raises(UsageError) as refused:
        run(lab, whole, resume=True)
    return refused.value.cause


def test_a_file_that_is_edited_added_or_removed_is_named_until_it_is_put_back(lab):
    files = {"lib/retry.txt": "5", "gone.json": "{}"}
    for name, text in files.items():
        lab.write(name, text)
    first = run(lab, content(**SHORT))
    lab.write("lib/retry.txt", "1")
    lab.write("override.txt", "1")
    (lab.folder / "gone.json").unlink()
    assert "(gone.json, lib/retry.txt, override.txt)" in refusal(lab, content())
    (lab.folder / "override.txt").unlink()
    for name, text in files.items():
        lab.write(name, text)
    result = run(lab, content(), resume=True)
    assert (result.run, result.exit_code) == (first.run, 0)
    assert list(Path(os.environ["HARDKNOCK_CHAOS_HOME"], "running").iterdir()) == []


@pytest.mark.parametrize("way", ["command", "env", "pass_env", "link"])
def test_so_is_one_in_a_folder_that_the_campaign_points_into(lab, monkeypatch, way):
    lab.write("../other code/main.sh", "")
    module = lab.write("../other code/pkg/module.txt", "1")
    whole = content()
    if way == "command":
        whole["agent"]["command"] = f'sh "$HK_CAMPAIGN_DIR/../other code/main.sh"; {ASK}'
    elif way == "env":
        whole["agent"]["env"] = {"PYTHONPATH": "/nowhere:${HK_CAMPAIGN_DIR}/../other code"}
    elif way == "pass_env":
        monkeypatch.setenv("LIBRARY", str(module.parents[1]))
        whole["agent"]["pass_env"] = ["LIBRARY"]
    else:
        (lab.folder / "linked").symlink_to(module.parents[1])
    run(lab, whole | SHORT)
    module.write_text("2")
    assert "../other code/pkg/module.txt" in refusal(lab, whole)


def test_a_passed_value_must_be_the_same_and_a_key_need_not(lab, monkeypatch):
    whole = content()
    whole["agent"]["pass_env"] = ["TRIES", "ACME", "API_KEY"]
    for name in whole["agent"]["pass_env"]:
        monkeypatch.setenv(name, f"first-{name}")
    run(lab, whole | SHORT)
    for name in whole["agent"]["pass_env"]:
        monkeypatch.setenv(name, f"second-{name}")
    assert refusal(lab, whole).endswith(": the value of agents.agent.TRIES, the value of agents.agent.ACME")


@pytest.mark.parametrize("in_git", [False, True])
def test_what_git_ignores_is_free_unless_it_is_committed(lab, in_git):
    lab.write(".gitignore", "build/\n*.gen\n")
    names = ["build/a.py", "src/b.gen", "src/__pycache__/c.pyc", "kept.gen"]
    for name in names:
        lab.write(name, "1")
    if in_git:
        sh(lab.folder, "git init -q && git add -f kept.gen")
    first = run(lab, content(**SHORT))
    for name in names:
        lab.write(name, "2")
    if in_git:
        assert refusal(lab, content()).endswith("(kept.gen)")
    else:
        assert run(lab, content(), resume=True).run == first.run


@pytest.mark.parametrize("keys", [{}, {"workspace": "."}])
def test_what_trials_write_is_no_change_even_if_another_run_adds_to_it(lab, keys):
    lab.write("calls.txt", "")
    whole = content(f"cd $HK_CAMPAIGN_DIR/. && echo ran >> calls.txt; cd $HK_WORKSPACE; {ASK}", **keys)
    first = run(lab, whole | SHORT)
    run(lab, whole | {"repeats": 1})
    assert run(lab, whole, watcher := Watcher(), resume=True).run == first.run
    assert "not compared: calls.txt" in watcher.notes[0]


def test_code_that_was_edited_while_the_run_went_on_is_a_change(lab):
    lab.write("retry.py", "TRIES = 5")
    whole = content(f'echo "TRIES = 1" > "$HK_CAMPAIGN_DIR/retry.py"; {ASK}')
    run(lab, whole | SHORT)
    assert refusal(lab, whole).endswith("(retry.py)")


@pytest.mark.slow
def test_the_commands_own_redirections_are_no_change(lab):
    for keys, to in ((SHORT, "> first.txt 2>&1"), ({}, "--resume 2>&1 | tee second.txt")):
        lab.campaign(content(workspace=".") | keys)
        subprocess.run(f"{COMMAND} run campaign.yaml {to}", shell=True, cwd=lab.folder, capture_output=True)
    assert "Resuming" in (lab.folder / "second.txt").read_text() and stored().exit_code == 0


def test_a_killed_run_is_resumed_past_its_output_and_not_past_an_edit(lab):
    settings = lab.write("settings.sh", "TRIES=5")
    whole = content(f'{LOGS}(cd "$HK_CAMPAIGN_DIR" && mkdir stuck) && sleep 600; {ASK}')
    process = lab.popen("run", lab.campaign(whole), start_new_session=True)
    wait_until((lab.folder / "stuck").exists)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    killed = stored()
    settings.write_text("TRIES=1")
    assert refusal(lab, whole).endswith("(settings.sh)")
    settings.write_text("TRIES=5")
    assert run(lab, whole, resume=True).run == killed.run


def test_a_change_is_found_beyond_the_files_that_were_listed(lab, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_LISTED", 1)
    for name in ("a", "b", "deep/c", "deep/d"):
        lab.write(name, "1")
    run(lab, content(**SHORT))
    lab.write("deep/d", "2")
    assert refusal(lab, content()).endswith("(deep/d)")


def test_a_home_directorys_hidden_files_are_no_change(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.folder))
    first = run(lab, content(**SHORT))
    lab.write(".bash_history", "ls")
    assert run(lab, content(), resume=True).run == first.run


def test_a_run_whose_files_are_not_known_is_refused(lab):
    run(lab, content(**SHORT))
    shutil.rmtree(Path(os.environ["HARDKNOCK_CHAOS_HOME"], "running"))
    assert "is lost" in refusal(lab, content())


@pytest.mark.slow
def test_a_gate_that_completed_supersedes_an_unfinished_one(lab):
    whole, file = content(), lab.folder / "b.json"
    assert lab.cli("baseline", lab.campaign(whole), "--file", file, "--trials", 6).returncode == 0
    first = run(lab, whole, Watcher(2), baseline=file)
    later = run(lab, whole, baseline=file)
    assert run(lab, whole, baseline=file, resume=True).run not in (first.run, later.run)
