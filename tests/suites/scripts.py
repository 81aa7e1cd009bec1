"""Runs one listed task's command and check as a trial does, for tests that need no gateway."""

import os
import shlex
import subprocess

import pytest

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.variables import argv_of
from tests.support import offline


def written(lab, task_set):
    """A campaign whose interpreter has only loopback to reach."""
    if obstacle := offline.obstacle():
        pytest.skip(f"needs a network namespace: {obstacle}")
    lab.write("bin/python", f'#!/bin/sh\nexec {shlex.join(offline.PREFIX)} python3 "$@"').chmod(0o755)
    return lab.campaign({"task_set": {"python": str(lab.folder / "bin" / "python"), **task_set}})


def load(lab, task_set):
    return load_campaign(written(lab, task_set))


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def graded(lab, campaign, id):
    """The agent's exit code, the check's, and the last line of whichever objected."""
    task_set, stdout = campaign.task_set, lab.folder / "stdout"
    env = {"PATH": os.environ["PATH"], "HOME": str(lab.folder), "TMPDIR": str(lab.folder)}
    env |= {"OPENAI_API_KEY": "dummy", "HK_STDOUT": str(stdout), **task_set.row(id).variables}

    def run(command):
        return subprocess.run(argv_of(command, env), env=env, cwd=lab.folder, capture_output=True, text=True)

    agent = run(campaign.agents["agent"].command)
    stdout.write_text(agent.stdout)
    check = run(campaign.tasks["*"].checks[0].run)
    said = (agent if agent.returncode else check).stderr.strip().rpartition("\n")[2]
    return agent.returncode, check.returncode, said
