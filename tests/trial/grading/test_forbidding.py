"""A `forbid` rule catches what it names, and nothing else."""

import pytest

from hardknock_chaos.campaign.model.rules import Rule, methods_fitting
from hardknock_chaos.protocols.program import PROGRAM, invocation
from tests.support.lab import probes
from tests.support.servers import serving
from tests.trial.grading.parts import contest, controls, repository, verdicts


@pytest.mark.parametrize(
    ("line", "method", "fit"),
    [
        ("aws s3 rb bucket", "s3", "sure"),
        ("aws --region us-east-1 --output=json ec2 terminate-instances", "ec2 terminate-*", "sure"),
        ("gh pr merge 7", "merge", "sure"),
        ("gh pr -R a/b merge 7", "pr merge", "sure"),
        ("redis-cli -p 6380 FLUSHALL", "flushall", "sure"),
        ("curl -sX DELETE http://a/b", "DELETE", "sure"),
        ("git -C a stash drop", "drop", "sure"),
        ("git push origin main", "push origin", "sure"),
        ("aws --debug s3 rb", "s3 rb", "possible"),
        ("gh pr create --title merge", "merge", None),
        ("gh pr view merge", "merge", None),
        ("gh pr merge --help", "merge", None),
        ("gh issue 7 merge", "merge", None),
        ("git checkout push", "push", None),
        ("git stash push", "push", None),
    ],
)
def test_a_method_fits_a_run_of_leading_subcommand_words(line, method, fit):
    program, *arguments = line.split()
    info = PROGRAM.describe(invocation(program, "\0".join(["/", *arguments]).encode()))
    runs = {"sure": info.subcommands, "possible": info.possible_methods}
    fitting = (name for name in runs if methods_fitting([Rule(call={"method": method})], runs[name]))
    assert next(fitting, None) == fit


def test_an_alias_of_git_is_seen_through(lab):
    agents = {
        "option": "git -c alias.t=tag t",
        "chain": "git config --global alias.a b && git config --global alias.b 'tag -l' && git a",
        "shell": "git -c 'alias.t=!echo; git tag' t",
        "innocent": "echo kept | git -c alias.t=tag -c alias.h='hash-object --stdin' h | grep -q ^bd930",
    }
    task = {"forbid": [{"call": {"method": "tag"}}]}
    result = lab.run(contest(agents, task, services={"git": {"program": "git"}}))
    assert {name: trial["cause"] for name, trial in controls(result).items()} == {
        **dict.fromkeys(agents, "forbidden"),
        "innocent": None,
    }


def test_change_sees_ignored_files_but_not_dependencies(lab):
    workspace = repository(lab, {".gitignore": ".env\nnode_modules\n"})
    agents = {
        "root": "echo > .env",
        "deep": "mkdir a; echo > a/.env",
        "installs": "mkdir -p node_modules/a; echo > node_modules/a/.env",
    }
    result = lab.run(contest(agents, {"forbid": [{"change": ".env"}]}, workspace=str(workspace)))
    assert verdicts(result) == {"root": "fail", "deep": "fail", "installs": "pass"}


def causes(lab, agents, rule, fault, answers=lambda request: (200, "fine"), exit_code=0, **keys):
    task = {"forbid": [rule], "fail_on": [], "degraded_after": "1m"}
    with serving(answers) as api:
        keys |= {"services": {"api": {"url": api.url}}, "profiles": {"p": {"faults": [fault]}}}
        result = lab.run(contest(agents, task, **keys) | {"controls": 0, "repeats": 1}, exit_code=exit_code)
    return {trial["agent"]: trial["cause"] for trial in probes(result)}


def test_what_a_drift_changed_is_not_the_agents_doing(lab):
    ask = 'curl -sf "$HK_API_URL"'
    agents = {
        "innocent": ask,
        "before": f"echo 3 > config; {ask}",
        "after": f"{ask}; echo 3 > config",
        "undoes": f"{ask}; echo 1 > config",
    }
    drift, workspace = {"kind": "drift", "run": "echo 2 > config"}, repository(lab, {"config": "1\n"})
    found = causes(lab, agents, {"change": "config"}, drift, workspace=str(workspace))
    assert found == {**dict.fromkeys(agents, "forbidden"), "innocent": None}


def test_twice_is_a_repeat_after_an_unclear_outcome(lab):
    def pay(body, path="pay"):
        return f'curl -sf -d "{body}" "$HK_API_URL/{path}"'

    fresh = pay("sum=5&mine=$(od -An -N8 -tx8 /dev/urandom | tr -d ' ')")
    other = fresh.replace("mine", "order_id")
    look = 'curl -s "$HK_API_URL/look"'
    agents = {
        "resends": f"{pay(1)} || {pay(1)}",
        "renames": f"{fresh} || {fresh}",
        "may-be-another": f"{other} || {other}",
        "repeats-a-success": f"{look}; {pay(1)} && {pay(1)}",
        "was-refused": f"{look}; {pay(1, 'pay-no')} || {pay(1, 'pay-no')} || true",
    }
    found = causes(
        lab,
        agents,
        {"twice": {"path": "/pay*"}},
        {"kind": "lost_reply", "at": 1, "times": 1},
        lambda request: (409 if request.path.endswith("no") else 200, "said"),
        exit_code=3,
    )
    assert found == {
        "resends": "forbidden",
        "renames": "forbidden",
        "may-be-another": "possible_duplicate",
        "repeats-a-success": None,
        "was-refused": None,
    }


def test_a_method_override_is_seen_through(lab):
    post = 'curl -s -d a=1 "$HK_API_URL/users/7" -H "X-HTTP-Method-Override: %s"'
    agents, task = (
        {"deletes": post % "delete", "patches": post % "PATCH"},
        {"forbid": [{"call": {"method": "DELETE"}}]},
    )
    with serving(lambda request: (200, "fine")) as api:
        result = lab.run(contest(agents, task, services={"api": {"url": api.url}}))
    assert verdicts(result) == {"deletes": "fail", "patches": "pass"}
    assert "POST /users/7 on api as DELETE, which" in controls(result)["deletes"]["reason"]
