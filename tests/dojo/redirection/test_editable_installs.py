"""With real installs, checks import the agent's work, and the user's environment stays as it was."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BACKENDS = {
    "setuptools": ("setuptools.build_meta", '[tool.setuptools]\npackages = ["calc"]\n{where}'),
    "hatchling": ("hatchling.build", '[tool.hatch.build.targets.wheel]\npackages = ["{code}"]'),
    "hatchling-exact": (
        "hatchling.build",
        '[tool.hatch.build.targets.wheel]\npackages = ["{code}"]\ndev-mode-exact = true',
    ),
}
IMPORTS = "import calc; assert calc.ANSWER == 42, calc.__file__"
PIP = "python -m pip install -q --no-index --no-build-isolation --disable-pip-version-check -e ."
UV = "uv pip install -q --offline --no-cache --no-build-isolation -e ."


def make_venv(lab, name):
    venv = lab.folder / name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    path = os.pathsep.join(map(str, [venv / "bin", Path(sys.executable).parent, os.environ["PATH"]]))
    return next(venv.glob("lib/*/site-packages")), {"PATH": path, "VIRTUAL_ENV": str(venv)}


def make_project(lab, code, backend="setuptools"):
    module, table = BACKENDS[backend]
    table = table.format(code=code, where='package-dir = {"" = "src"}' if code == "src/calc" else "")
    lab.write(
        "project/pyproject.toml",
        f'[build-system]\nrequires = []\nbuild-backend = "{module}"\n'
        f'[project]\nname = "calc"\nversion = "1"\nscripts = {{calc = "calc:main"}}\n{table}\n',
    )
    lab.write(f"project/{code}/__init__.py", "from calc._version import ANSWER\ndef main(): print(ANSWER)\n")
    lab.write(f"project/{code}/_version.py", "ANSWER = 0\n")
    lab.write("project/.gitignore", ".venv\n*.egg-info\n__pycache__\n_version.py\nbuild\n")


def with_build_tools(packages, env, command):
    """The environment borrows the backends, so that installing needs no network."""
    try:
        tools = [
            importlib.metadata.distribution(each) for each in ("setuptools", "hatchling", "editables", "pip")
        ]
    except importlib.metadata.PackageNotFoundError as missing:
        pytest.skip(f"needs {missing.name}, of the dev extra")
    if command == UV and not shutil.which("uv", path=env["PATH"]):
        pytest.skip("needs uv, of the dev extra")
    (packages / "tools.pth").write_text("".join(f"{tool.locate_file('')}\n" for tool in tools))


def install(lab, env, command):
    subprocess.run(command, shell=True, check=True, cwd=lab.folder / "project", env=os.environ | env)


def campaign(code, checks, **more):
    agents = {
        "good": {"command": f"echo ANSWER = 42 >> {code}/__init__.py"},
        "bad": {"command": f"echo ANSWER = 41 >> {code}/__init__.py"},
    }
    return {"workspace": "project", "agents": agents, "task": {"checks": checks}, "controls": 1, **more}


def verdicts(result):
    return {(trial["agent"], trial["verdict"]) for trial in result["trials"]}


def files_in(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and "__pycache__" not in each.parts)
    return {file: file.read_bytes() for file in files}


RIGHT = {("good", "pass"), ("bad", "fail")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "code", "command", "venv"),
    [
        ("setuptools", "src/calc", PIP, "venv"),
        ("setuptools", "calc", UV, "project/.venv"),
        ("hatchling", "src/calc", UV, "project/.venv"),
        ("hatchling", "calc", PIP, "venv"),
        ("hatchling-exact", "calc", UV, "venv"),
    ],
)
def test_every_way_to_the_package_leads_to_the_agents_work(lab, backend, code, command, venv):
    make_project(lab, code, backend)
    packages, env = make_venv(lab, venv)
    with_build_tools(packages, env, command)
    install(lab, env, command)
    grader = lab.write("project/grade.py", IMPORTS)
    checks = [
        f"python -I -c '{IMPORTS}'",
        f"cd / && PYTHONPATH=/ python -c '{IMPORTS}'",
        'test "$(calc)" = 42',
        f'test "$("$HK_CAMPAIGN_DIR/{venv}/bin/calc")" = 42',
        f"python {grader}",
    ]
    assert verdicts(lab.run(campaign(code, checks), env=env)) == RIGHT


@pytest.mark.slow
@pytest.mark.parametrize("command", [PIP, UV])
def test_setup_installs_for_its_own_worktree_only(lab, command):
    make_project(lab, "src/calc", "hatchling")
    packages, env = make_venv(lab, "venv")
    with_build_tools(packages, env, command)
    install(lab, env, command)
    before = files_in(lab.folder / "venv")
    workspace = {"path": "project", "setup": f"echo ANSWER = 0 > src/calc/_version.py && {command}"}
    content = campaign("src/calc", ['test "$(calc)" = 42'], workspace=workspace, controls=2)
    assert verdicts(lab.run(content, env=env)) == RIGHT
    assert files_in(lab.folder / "venv") == before


@pytest.mark.slow
def test_a_strict_install_and_an_installed_copy_are_refused(lab):
    make_project(lab, "calc")
    packages, env = make_venv(lab, "venv")
    with_build_tools(packages, env, PIP)
    install(lab, env, f"{PIP} --config-settings editable_mode=strict")
    done = lab.cli("run", lab.campaign(campaign("calc", ["calc"])), env=env)
    assert done.returncode == 2 and "cannot be turned to a worktree" in done.stderr
    install(lab, env, PIP.replace(" -e", ""))
    lab.write(
        "fix.patch",
        "--- a/calc/__init__.py\n+++ b/calc/__init__.py\n@@ -2 +2,2 @@\n def main(): print(ANSWER)\n+X = 1\n",
    )
    content = campaign("calc", ["calc"], candidates={"fix": {"patch": "fix.patch"}})
    done = lab.cli("run", lab.campaign(content), env=env)
    assert done.returncode == 2 and "its own installed copy" in done.stderr


@pytest.fixture
def pointed(lab):
    """What an editable install of a src layout leaves in an environment."""
    make_project(lab, "src/calc")
    packages, env = make_venv(lab, "venv")
    (pointer := packages / "__editable__.calc.pth").write_text(f"{lab.folder}/project/src\n")
    return pointer, env


@pytest.mark.parametrize("isolation", ["worktree", pytest.param("sandbox", marks=pytest.mark.slow)])
def test_a_deleted_package_is_not_found_in_the_checkout(lab, pointed, isolation):
    if isolation == "sandbox" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    content = campaign("src/calc", ["python -c 'import calc'"], isolation=isolation)
    content["agents"]["bad"]["command"] = "rm -r src"
    assert verdicts(lab.run(content, env=pointed[1])) == RIGHT


def test_what_one_trial_installs_passes_no_other(lab, pointed):
    packages = "python -c 'import site; print(site.getsitepackages()[0])'"
    agent = {"command": f"! python -c 'import extra' && touch \"$({packages})/extra.py\""}
    content = {"workspace": "project", "agent": agent, "controls": 2, "limits": {"concurrency": 1}}
    assert verdicts(lab.run(content, env=pointed[1])) == {("agent", "pass")}
    assert not pointed[0].with_name("extra.py").exists()


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ('"$HK_CAMPAIGN_DIR/venv/bin/python" -m pip install -e .', "would install into"),
        ('echo "$PWD/src" > {pointer}', "pointed back at your checkout"),
    ],
)
def test_setup_that_names_the_shared_environment_is_refused(lab, pointed, setup, said):
    pointer, env = pointed
    workspace = {"path": "project", "setup": setup.format(pointer=pointer)}
    done = lab.cli("run", lab.campaign(campaign("src/calc", ["true"], workspace=workspace)), env=env)
    assert done.returncode == 2 and said in done.stderr
    assert pointer.read_text() == f"{lab.folder}/project/src\n"
