"""Runs one listed task's command and check as a trial does, for tests that need no gateway."""

import os
import subprocess

from hardknock_chaos.campaign.loading.loader import load_campaign
from hardknock_chaos.campaign.model.variables import argv_of


def load(lab, task_set, **more):
    return load_campaign(lab.campaign({"task_set": task_set, **more}))


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def graded(lab, campaign, id):
    """The agent's exit code, the check's, and the last line of whichever objected."""
    task_set, stdout = campaign.task_set, lab.folder / "stdout"
    env = {"PATH": os.environ["PATH"], "HOME": str(lab.folder), "TMPDIR": str(lab.folder)}
    env |= {"HK_STDOUT": str(stdout), **task_set.row(id).variables}

    def run(command):
        return subprocess.run(argv_of(command, env), env=env, cwd=lab.folder, capture_output=True, text=True)

    agent = run(campaign.agents["agent"].command)
    stdout.write_text(agent.stdout)
    check = run(campaign.tasks["*"].checks[0].run)
    said = (agent if agent.returncode else check).stderr.strip().rpartition("\n")[2]
    return agent.returncode, check.returncode, said
