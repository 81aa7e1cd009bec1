"""The GitHub Actions workflows of the guides, with their own steps run in a scratch clone."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tests.dojo.repositories import AUTHOR, as_user
from tests.scheduler.from_report.parts import ASK, campaign, commands_in, commit, result_in
from tests.support.lab import COMMAND, ROOT

NIGHTLY, PULL_REQUEST = (ROOT / f"docs/guides/{name}-workflow.yml" for name in ("nightly", "pull-request"))


def shell(folder, script, **variables):
    env = os.environ | AUTHOR | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"} | variables
    env.pop("HARDKNOCK_CHAOS_HOME", None)
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)


def run_job(workflow, origin, ref, checkout):
    """Do as a runner does, less the steps that install. Returns the exit codes and the job's summary."""
    ((job,), codes) = yaml.safe_load(workflow.read_text())["jobs"].values(), []
    work, temp, summary = (origin.with_name(name) for name in ("runner", "temp", "summary"))
    variables = {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_RUN_ID": "7"}
    work.mkdir()
    for step in job["steps"]:
        given, action = step.get("with", {}), step.get("uses", "").partition("@")[0]
        if any(codes) and "!cancelled()" not in step.get("if", ""):
            continue
        if action == "actions/checkout":
            depth = f"--depth {depth}" if (depth := given.get("fetch-depth", 1)) else ""
            as_user(work, f"git init -q; git fetch -q {depth} file://{origin} {ref}; git checkout {checkout}")
        elif action == "actions/upload-artifact":
            path = work / given["path"].replace("${{ runner.temp }}", str(temp))
            shutil.make_archive(origin.with_name(given["name"]), "zip", path)
        elif "run" in step and " install " not in step["run"]:
            codes.append(shell(work, step["run"], **variables).returncode)
    shutil.rmtree(work)
    shutil.rmtree(temp, ignore_errors=True)
    return codes, summary.read_text()


def follow(summary, origin, *starts):
    """Type the summary's first command that has each start, in a new clone. Returns what that printed."""
    as_user(origin.parent, f"git clone -q file://{origin} laptop")
    commands = [re.search(f"`({start}[^`]*)`", summary)[1] for start in starts]
    # This stands in for: gh run download RUN --name NAME --dir DIR
    gh = 'gh() { test "$3" = 7; python -m zipfile -e "../$5.zip" "$7"; }'
    done = shell(origin.with_name("laptop"), "\n".join([gh, *commands]))
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
def test_they_pass_actionlint():
    done = subprocess.run(["actionlint", NIGHTLY, PULL_REQUEST], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_a_red_night_is_replayed_from_its_artifact_by_the_commands_of_its_summary(lab):
    text = (ROOT / "campaigns/nightly.yaml").read_text()
    lab.write("campaigns/nightly.yaml", text)
    commit(lab)
    lab.json(
        "baseline",
        "campaigns/nightly.yaml",
        "--file",
        "nightly.baseline.json",
        "--only",
        "outage",
        "--trials",
        12,
    )
    commit(lab)
    lab.write("campaigns/nightly.yaml", text.replace('ATTEMPTS: "3"', 'ATTEMPTS: "2"'))
    as_user(lab.folder, "git commit -qam 'Try less often'")
    codes, summary = run_job(NIGHTLY, lab.folder, "main", "-qB main FETCH_HEAD")
    assert codes == [1, 0] and "**Do not ship.**" in summary and "Try less often" in summary
    as_user(lab.folder, "git revert --no-edit HEAD")
    done = follow(summary, lab.folder, "gh run", "git checkout", "hardknock-chaos replay")
    assert done.stdout.startswith("The failure came back.") and "the report" not in done.stderr


@pytest.mark.slow
def test_a_harmful_pull_request_is_replayed_although_no_clone_has_its_merge(lab):
    lab.write("agent.sh", f"{ASK} || {ASK}")
    lab.campaign(campaign(agent={"command": "sh agent.sh"}, workspace=".", confidence=0.2))
    commit(lab)
    as_user(lab.folder, "git checkout -qb change")
    lab.write("agent.sh", ASK)
    merge = "git checkout -q --detach main; git merge -q --no-ff -m merge change"
    as_user(
        lab.folder,
        f"git commit -qam less; {merge}; git update-ref refs/pull/1/merge HEAD; git checkout -q main",
    )
    codes, summary = run_job(PULL_REQUEST, lab.folder, "refs/pull/1/merge", "-q FETCH_HEAD")
    assert codes == [1, 0] and "**Do not ship the change.**" in summary
    done = follow(summary, lab.folder, "gh run", "git fetch", "hardknock-chaos replay")
    assert done.stdout.startswith("The failure came back.") and "the report" not in done.stderr
    lab.folder = lab.folder.with_name("laptop")
    trials = result_in(folder := lab.folder / "reports/7")["trials"]
    at_the_base = next(each["id"] for each in trials if each["faults"] and not each["treatment"])
    assert lab.json("replay", at_the_base, "--from", ".")["verdict"] == "pass"
    assert all(each.startswith("git ") or " --from ./" in each for each in commands_in(folder))
