"""Links, variables, stdio servers and patches reach the worktree, or the campaign is refused."""

import os
import subprocess

import pytest

from hardknock_chaos import run_campaign
from hardknock_chaos.errors import UsageError

CALL = """echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' | "$HK_TOOLS_COMMAND" """
SERVER = """read line; touch served; echo '{"jsonrpc":"2.0","id":1,"result":{}}'"""


def passes(lab, content):
    trials = lab.run({"controls": 1, **content})["trials"]
    assert [(each["verdict"], each["reason"]) for each in trials if each["verdict"] != "pass"] == []
    return len(trials) == 1


def refusal(lab, content):
    with pytest.raises(UsageError) as raised:
        run_campaign(lab.campaign(content))
    return f"{raised.value.cause} {raised.value.fix}"


def commit(folder):
    script = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm start"
    subprocess.run(script, shell=True, check=True, cwd=folder)


@pytest.mark.parametrize("ref", [None, "HEAD"])
@pytest.mark.slow
def test_links_back_into_the_checkout_stay_in_the_worktree(lab, ref):
    build = lab.write("ws/build/kept", "").parent
    (lab.folder / "alias").symlink_to("ws")
    links = {"absolute": build, "escaping": "../ws/build", "aliased": lab.folder / "alias/build"}
    for name, target in (links | {"system": "/usr"}).items():
        (lab.folder / "ws" / name).symlink_to(target)
    commit(lab.folder / "ws")
    agent = {"command": " && ".join(f"touch {name}/{name}" for name in links)}
    checks = [*(f"test -f build/{name}" for name in links), 'test "$(readlink system)" = /usr']
    assert passes(lab, {"workspace": {"path": "ws", "ref": ref}, "agent": agent, "task": {"checks": checks}})
    assert [each.name for each in build.iterdir()] == ["kept"]


def test_a_link_to_the_rest_of_the_repository_is_refused(lab):
    lab.write("app/code", "").with_name("data").symlink_to(lab.write("data/rows", "").parent)
    commit(lab.folder)
    assert "cwd: app" in refusal(lab, {"workspace": "app", "agent": {"command": "true"}})


def test_variables_lead_into_the_worktree_but_for_the_campaigns_folder(lab, monkeypatch):
    root = lab.folder
    lab.write("bin/tool", "#!/bin/sh\nexit 1\n").chmod(0o755)
    for name in ("src/code", "node_modules/.bin/installed"):
        lab.write(name, "")
    lab.write(".gitignore", "node_modules\n")
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("NODE_PATH", f"{root}/src:{root}/node_modules")
    wanted = {
        "PYTHONPATH": ("${HK_CAMPAIGN_DIR}/src", "$HK_WORKSPACE/src"),
        "DATABASE": (f"sqlite:///{root}/new.db?mode=rwc", "sqlite:///$HK_WORKSPACE/new.db?mode=rwc"),
        "OPTIONS": (f"--in={root}/src/ --out {root}", "--in=$HK_WORKSPACE/src/ --out $HK_WORKSPACE"),
        "REAL": ("${HK_CAMPAIGN_DIR}/src", f"{root}/src"),
        "NEIGHBOUR": (f"{root}-2/src", f"{root}-2/src"),
        "ADDRESS": (f"http://localhost{root}", f"http://localhost{root}"),
    }
    tests = [f'test "${name}" = "{value}"' for name, (_, value) in wanted.items()]
    tests.append(f'test "$NODE_PATH" = "$HK_WORKSPACE/src:{root}/node_modules"')
    given = {"env": {name: value for name, (value, _) in wanted.items()}, "pass_env": ["NODE_PATH"]}
    agent = {"command": " && ".join([*tests, "sed -i s/1/0/ bin/tool"]), **given}
    assert passes(lab, {"workspace": ".", "agent": agent, "task": {"checks": [*tests, "tool"], **given}})


def test_a_linked_program_runs_from_the_worktree_and_a_linked_package_is_refused(lab, monkeypatch):
    (tool := lab.write("ws/tool", "#!/bin/sh\nexit 0\n")).chmod(0o755)
    for name, target in {"bin/tool": tool, "node_modules/@my/tool": tool.parent}.items():
        (lab.folder / name).parent.mkdir(parents=True)
        (lab.folder / name).symlink_to(target)
    monkeypatch.setenv("PATH", f"{lab.folder}/bin:{os.environ['PATH']}")
    content = {"workspace": "ws", "agent": {"command": "tool && sed -i s/0/7/ tool"}}
    assert passes(lab, {**content, "task": {"checks": ["! tool"]}})
    task = {"checks": ["true"], "env": {"NODE_PATH": "${HK_CAMPAIGN_DIR}/node_modules"}}
    assert "node_modules/@my/tool, a link" in refusal(lab, {**content, "task": task})


def test_a_variable_that_names_an_ignored_file_is_refused_unless_setup_makes_it(lab):
    lab.write("ws/.gitignore", "*.db\n")
    agent = {"command": 'echo row >> "$DB"', "env": {"DB": str(database := lab.write("ws/app.db", ""))}}
    assert "${HK_CAMPAIGN_DIR}/ws/app.db" in refusal(lab, {"workspace": "ws", "agent": agent})
    assert passes(lab, {"workspace": {"path": "ws", "setup": "touch app.db"}, "agent": agent})
    assert database.read_text() == ""


@pytest.mark.parametrize("folder", ["sub", '"$HK_CAMPAIGN_DIR/sub"'])
def test_a_stdio_server_runs_where_the_agent_starts_it(lab, folder):
    lab.write("sub/file", "")
    content = {
        "workspace": ".",
        "services": {"tools": {"stdio": SERVER}},
        "task": {"checks": ["ls sub/served"]},
    }
    assert passes(lab, {**content, "agent": {"command": f"cd {folder} && {CALL}"}})
    assert not list(lab.folder.rglob("served"))


@pytest.mark.parametrize("command", ["sh tools.sh", ["sh", "-c", "sh ./tools.sh"], "python -m tools"])
def test_a_server_script_that_only_the_campaigns_folder_has_is_refused(lab, command):
    lab.write("tools.sh", SERVER)
    lab.write("tools.py", "")
    said = refusal(lab, {"agent": {"command": CALL}, "services": {"tools": {"stdio": command}}})
    assert "$HK_CAMPAIGN_DIR/" in said and "`cwd: .`" in said


@pytest.mark.parametrize(("workspace", "cwd"), [(".", None), (None, ".")])
def test_a_relative_server_script_runs_from_the_worktree_or_its_cwd(lab, workspace, cwd):
    lab.write("tools.sh", SERVER)
    services = {"tools": {"stdio": "sh tools.sh", "cwd": cwd}}
    assert passes(lab, {"workspace": {"path": workspace}, "agent": {"command": CALL}, "services": services})
    assert (lab.folder / "served").exists() == bool(cwd)


def patching(lab, path, command):
    lab.write("agent.py", "import os\nfrom kit import retry\n")
    lab.write("kit/retry.py", "from . import waits\n")
    for name in ("kit/waits.py", "app.py"):
        lab.write(name, "")
    text = (lab.folder / path).read_text()
    count, context = len(text.splitlines()), "".join(f" {line}\n" for line in text.splitlines())
    lab.write(
        "fix.patch",
        f"--- a/{path}\n+++ b/{path}\n@@ -{min(count, 1)},{count} +1,{count + 1} @@\n{context}+X = 1\n",
    )
    candidates = {"fix": {"patch": "fix.patch"}}
    return {"workspace": ".", "agent": {"command": command}, "candidates": candidates, "controls": 1}


@pytest.mark.parametrize("path", ["agent.py", "kit/waits.py"])
@pytest.mark.parametrize(
    "command",
    ["python {}/agent.py", 'python "$HK_CAMPAIGN_DIR/agent.py"', 'cd "$HK_CAMPAIGN_DIR" && python -m agent'],
)
def test_a_patch_that_would_never_run_is_refused(lab, path, command):
    said = refusal(lab, patching(lab, path, command.format(lab.folder)))
    assert f"candidates.fix: The patch changes {path}" in said and "$HK_WORKSPACE" in said


@pytest.mark.parametrize(
    ("path", "script"), [("agent.py", "agent.py"), ("app.py", "$HK_CAMPAIGN_DIR/agent.py")]
)
@pytest.mark.slow
def test_a_patch_to_what_comes_from_the_worktree_is_taken(lab, path, script):
    content = patching(lab, path, f'"$HK_PYTHON" -B "{script}"')
    assert lab.cli("doctor", lab.campaign(content)).returncode == 0
