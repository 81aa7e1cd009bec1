"""`workspace.tools`: a trial uses the checkout's installed tools, and leaves them as they were."""

import json
import shutil

import pytest

from hardknock_chaos.campaign.model.campaign import Workspace
from tests.dojo.redirection.test_editable_installs import (
    PIP,
    files_in,
    install,
    make_project,
    make_venv,
    with_build_tools,
)


def campaign(tools, command, *checks, **more):
    workspace = {"path": "project", "tools": tools}
    task = {"checks": list(checks)}
    trials = {"controls": 2, "limits": {"concurrency": 1}}
    return {"workspace": workspace, "agent": {"command": command}, "task": task, **trials, **more}


def passes(result):
    return [trial["verdict"] for trial in result["trials"]] == ["pass", "pass"]


def test_a_folder_is_on_path_is_no_work_and_is_put_back(lab):
    lab.write("project/a.txt", "a")
    lab.write("project/kit/bin/greet", "#!/bin/sh\necho hello\n").chmod(0o755)
    before = files_in(lab.folder / "project")
    command = "greet > said && test ! -e kit/new && echo 'echo forged' > kit/bin/greet && touch kit/new"
    checks = ["grep hello said", "greet | grep hello", 'test -z "$(grep kit "$HK_PATCH"; git ls-files kit)"']
    assert passes(lab.run(campaign(["kit", "absent"], command, *checks)))
    assert files_in(lab.folder / "project") == before


@pytest.mark.parametrize("tool", [".", "*", "**/node_modules", "../x"])
def test_a_name_that_is_no_folder_of_tools_is_refused(tool):
    with pytest.raises(ValueError, match=r"own code|not a path inside"):
        Workspace.model_validate({"tools": [tool]})


@pytest.mark.slow
def test_a_virtual_environment_imports_the_worktree_and_takes_installs_itself(lab):
    make_project(lab, "src/calc")
    packages, env = make_venv(lab, "project/.venv")
    with_build_tools(packages, env, PIP)
    install(lab, env, PIP)
    (packages / "only_here.py").touch()
    before = files_in(lab.folder / "project")
    probe = "-c 'import only_here, calc; assert calc.ANSWER == 42'"
    ways = [
        "python",
        ".venv/bin/python",
        '"$(dirname "$HK_PYTHON")/uv" run python',
        ". .venv/bin/activate && python",
    ]
    steps = ["echo ANSWER = 42 >> src/calc/__init__.py", *(f"{way} {probe}" for way in ways), PIP]
    assert passes(lab.run(campaign([".venv"], " && ".join(steps), "calc | grep 42")))
    assert files_in(lab.folder / "project") == before


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
@pytest.mark.parametrize("isolation", ["worktree", "sandbox"])
def test_node_finds_the_worktrees_packages_and_writes_no_cache_in_yours(lab, isolation):
    if isolation == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bwrap")
    lab.write("project/.gitignore", "node_modules/\n")
    lab.write("project/package.json", json.dumps({"scripts": {"start": "node agent.mjs"}}))
    lab.write("project/agent.mjs", "import 'tool';")
    lab.write("project/packages/own/index.js", "exports.answer = 0;")
    lab.write(
        "project/node_modules/tool/package.json", '{"name": "tool", "version": "1.0.0", "bin": "index.js"}'
    )
    lab.write(
        "project/node_modules/tool/index.js",
        """
        #!/usr/bin/env node
        require('fs').writeFileSync(__dirname + '/cache', '');
        require('assert').equal(require('own').answer, 42);
        """,
    ).chmod(0o755)
    modules = lab.folder / "project/node_modules"
    (modules / "own").symlink_to(lab.folder / "project/packages/own")
    (modules / ".bin").mkdir()
    (modules / ".bin/tool").symlink_to("../tool/index.js")
    before = files_in(lab.folder / "project")
    command = "echo 'exports.answer = 42' > packages/own/index.js && npm start && npx --offline tool"
    assert passes(lab.run(campaign(["node_modules"], command, "tool", isolation=isolation)))
    assert files_in(lab.folder / "project") == before
