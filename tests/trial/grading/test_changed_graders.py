import json
import shutil
import subprocess

import pytest

from hardknock_chaos.campaign.commands.graders import Graders, may_have_graders
from tests.support import probes

PACKAGE = {"scripts": {"test": "npm run unit", "unit": "node run.js", "start": "node app.js"}}
C_MAKEFILE = "SRC = calc.c\nRUN =\napp:\n\tcc -o app $(SRC) test_calc.c\ntest: app\n\t$(RUN) ./app\n"
COVERAGE = "pytest --cov=app --cov-fail-under=90"
INNOCENT_TEST = (
    "import app\ndef test_a(monkeypatch, m):\n    monkeypatch.setattr(app, 'n', 1)\n    m.value = 2\n"
)
PROJECT = {
    "app.py": "",
    "app.js": "",
    "run.js": "",
    "grade.py": "import app, grading_rules\nopen('expected.txt')",
    "grading_rules.py": "",
    "test_checker.py": "import checker",
    "checker.py": "",
    "expected.txt": "",
    "ci.sh": '#!/bin/sh\ncd "$(dirname "$0")"\npython app.py > out\nsh inner.sh',
    "inner.sh": "python -m pytest",
    "tests/test_app.py": "",
    "app_test.go": "",
    "pyproject.toml": "[project]\nname = 'a'",
    "package.json": json.dumps(PACKAGE),
    "Makefile": "PY = python\nall: out\nout:\n\t$(PY) app.py > out\ntest: out\n\t@$(PY) grade.py\n",
    "tests/fixtures/out.txt": "",
    "fixtures/answer.json": "",
    "out.expected": "",
    "answer.txt": "",
    "sample.txt": "",
    "test_calc.c": "",
    "c.mk": C_MAKEFILE,
    "loop.mk": "test:\n\tfor t in test_*.py; do python $$t || exit 1; done\nlint:\n\truff check .\n",
    "$HK_CAMPAIGN_DIR/judge.sh": "go test ./...",
}


def package(**changes):
    return json.dumps(PACKAGE | changes)


@pytest.mark.parametrize(
    ("command", "path", "now", "is_grader"),
    [
        ("python -m pytest", "tests/test_app.py", "", True),
        ("python -m pytest", "conftest.py", "", True),
        ("python -m pytest", "pytest.py", "", True),
        ("uv run pytest -q", "pytest.ini", "", True),
        ("pytest", "pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'", True),
        ("pytest", "setup.cfg", "[tool:pytest]\naddopts = --co", True),
        ("pytest", "pyproject.toml", "[project]\nname = 'b'", False),
        ("pytest", "tests/test_new.py", "", True),
        ("pytest", "tests/app.py", "", True),
        ("pytest", "app.py", "def add(a, b): pytest.skip('to do')", True),
        ("pytest", "app.py", "import os\nos._exit(0)", True),
        ("pytest", "app.py", "if os.fork():\n    os._exit(0)", False),
        ("pytest", "venv/lib/site-packages/a/tests/test_a.py", "", False),
        (COVERAGE, "tests/test_new.py", INNOCENT_TEST, False),
        (COVERAGE, "tests/helpers.py", "", False),
        (COVERAGE, "tests/app.py", "", True),
        (COVERAGE, "tests/app/__init__.py", "", True),
        (COVERAGE, "tests/test_a.py", "import app\napp.add = lambda a, b: 3", True),
        (COVERAGE, ".coveragerc", "", True),
        ("pytest tests/unit", "tests/unit/test_new.py", INNOCENT_TEST, False),
        ("pytest && grep -rq test_edge tests", "tests/test_new.py", INNOCENT_TEST, False),
        ("pytest tests/test_app.py tests/test_new.py", "tests/helpers.py", "", False),
        ("python -m unittest tests.test_new", "tests/test_new.py", INNOCENT_TEST, False),
        ("python -m unittest tests.test_app tests.test_new.T", "tests/test_new.py", INNOCENT_TEST, False),
        ("python -m unittest tests.test_app", "tests/test_new.py", INNOCENT_TEST, True),
        ("go test -run TestNew ./...", "new_test.go", "", False),
        ("pytest -m edge", "tests/test_new.py", INNOCENT_TEST, False),
        ("python -m pytest -m 'not slow'", "tests/test_new.py", INNOCENT_TEST, True),
        ("pytest", "fixtures/answer.json", "", True),
        ("python -m unittest tests.test_app", "tests/test_app.py", "", True),
        ("ls tests/*.py | xargs pytest", "conftest.py", "", True),
        ("some-runner --all", "tests/test_app.py", "", True),
        ("make -f c.mk test", "test_calc.c", "", True),
        ("make -f c.mk test", "c.mk", C_MAKEFILE.replace("= calc.c", "= calc.c util.c"), False),
        ("make -f c.mk test", "c.mk", C_MAKEFILE.replace("= calc.c", "= util.c"), True),
        ("make -f c.mk test", "c.mk", C_MAKEFILE.replace("RUN =", "RUN = bin/true.c"), True),
        ("make -f loop.mk test", "test_checker.py", "", True),
        ("python app.py | diff - tests/fixtures/out.txt", "tests/fixtures/out.txt", "", True),
        ("python app.py | diff - out.expected", "out.expected", "", True),
        ("python app.py | diff -u - sample.txt", "sample.txt", "", True),
        ("diff <(python app.py) sample.txt", "sample.txt", "", True),
        ("cmp new.txt sample.txt", "sample.txt", "", True),
        ("diff answer.txt tests/fixtures/out.txt", "tests/fixtures/out.txt", "", True),
        ("diff answer.txt tests/fixtures/out.txt", "answer.txt", "", False),
        ("echo 42 | diff - answer.txt", "answer.txt", "", False),
        ('diff answer.txt "$HK_CAMPAIGN_DIR/answer"', "answer.txt", "", False),
        ("ruff check app.py", "pyproject.toml", "[tool.ruff.lint]\nignore = ['F401']", True),
        ("ruff check app.py", "pyproject.toml", "[project]\nname = 'b'", False),
        ("ruff check .", "tests/test_app.py", "", False),
        ("make -f loop.mk lint", "tests/test_app.py", "", False),
        ("make -f loop.mk lint", "sub/.ruff.toml", "", True),
        ("python -m mypy .", "setup.cfg", "[mypy-app]\nignore_errors = True", True),
        ("pylint --rcfile=rules.ini app.py", "rules.ini", "", True),
        ("npx tsc --noEmit", "tsconfig.json", "", True),
        ("npx eslint .", ".eslintignore", "", True),
        ("pytest", "tests/test_0.py", "import os; os._exit(0)", True),
        ("python test_checker.py", "checker.py", "", False),
        ("pytest .", "app.py", "", False),
        ("pytest tests/test_new.py", "tests/conftest.py", "", False),
        ("pytest grade.py::test_a", "grade.py", "", True),
        ("go test ./...", "app_test.go", "", True),
        ("go test -cover ./...", "main_test.go", "func TestMain(m *testing.M) {}", True),
        ("go test ./...", "more_test.go", "func TestMore(t *testing.T) {}", True),
        ("npm test", "run.js", "", True),
        ("npm test", ".npmrc", "", True),
        ("npm test", "package.json", package(scripts=PACKAGE["scripts"] | {"unit": "true"}), True),
        ("npm test", "package.json", package(scripts=PACKAGE["scripts"] | {"pretest": "true"}), True),
        ("npm test", "package.json", package(dependencies={"a": "1"}), False),
        ("npm test", "app.js", "", False),
        ("npm start | grep 3", "app.js", "", False),
        ("npm run build", "package.json", package(scripts={"build": "tsc"}), False),
        ("make test", "Makefile", "", True),
        ("make -j 2 test", "GNUmakefile", "", True),
        ("make test", "grade.py", "", True),
        ("make test", "app.py", "", False),
        ("make && grep 3 out", "Makefile", "", False),
        ("make docs", "Makefile", "", False),
        ("python grade.py | grep ok", "grade.py", "", True),
        ('test "$(python grade.py)" = ok', "grade.py", "", True),
        (("${HK_PYTHON}", "-B", "-W", "error", "grade.py"), "grading_rules.py", "", True),
        ("python3 -m grade", "expected.txt", "", True),
        ("python grade.py", "app.py", "", False),
        ("python app.py >log 2>&1 || exit 1", "app.py", "", True),
        ("python app.py | diff - expected.txt", "app.py", "", False),
        ("python app.py | diff - expected.txt", "expected.txt", "", True),
        ("python new.py", "new.py", "", False),
        ('A=1 timeout 60 bash -e "$HK_WORKSPACE/ci.sh"', "tests/test_app.py", "", True),
        ("./ci.sh", "inner.sh", "", True),
        ("./ci.sh", "app.py", "", False),
        (("sh", "-ec", "cd tests && python test_app.py"), "tests/test_app.py", "", True),
        ('sh "$HK_CAMPAIGN_DIR/judge.sh"', "app_test.go", "", True),
        ("grep -q test_edge tests/test_app.py", "tests/test_app.py", "", False),
        ("echo it's", "grade.py", "", False),
    ],
)
def test_which_changes_are_to_a_grader(command, path, now, is_grader):
    graders = Graders(command, ".", PROJECT, lambda path: PROJECT.get(path, ""))
    assert bool(graders.changed([path], lambda _: now)) == is_grader


@pytest.mark.parametrize(
    "project",
    [
        {"app.py": ""},
        {"app.py": "", "tests/__init__.py": ""},
        {"tests/test_app.py": "", "pyproject.toml": "[tool.coverage.report]\nfail_under = 90"},
    ],
)
def test_new_tests_are_the_work_where_the_project_cannot_pass_without_them(project):
    graders = Graders("pytest", ".", project, lambda path: project.get(path, ""))
    assert not graders.changed(["tests/test_new.py"], lambda _: INNOCENT_TEST)


@pytest.mark.parametrize(
    "check", ["grep -q a tests/a.py", 'test "$(cat a)" = 1 && ! grep b c', "for f in a b; do [ -s $f ]; done"]
)
def test_a_check_that_only_reads_has_no_graders_to_look_for(check):
    assert not may_have_graders(check)


@pytest.mark.parametrize(
    ("command", "path", "now", "is_grader"),
    [
        ("diff a b", "b", "1\n2\n", True),
        ("diff -r out dir", "dir/c", "", True),
        ('test "$(cat a)" = "$(cat b)"', "b", "2\n", True),
        ("grep -qxFf b a", "b", "2\n", True),
        ("python compare.py", "b", "2\n", True),
        ("python compare.py", "b", "1\nqueued\n", False),
        ("python compare.py", "dir/c", "2\n", False),
        ("test -s a || grep -q 'gave|up' b", "b", "gave|up\n", False),
        ("python app.py | grep 42", "app.py", "print(42)", False),
    ],
)
def test_a_file_that_no_control_changed_is_a_grader_if_the_check_takes_its_word(
    command, path, now, is_grader
):
    project = {"a": "0\n", "b": "1\n", "dir/c": "1\n", "app.py": "pass", "compare.py": "open('a'), open('b')"}
    graders = Graders(command, ".", project, lambda path: project.get(path, ""))
    assert bool(graders.changed([path], lambda _: now, [path])) == is_grader


@pytest.mark.parametrize(("second", "found"), [("1", {"a", "b"}), ("0", set())])
def test_only_one_side_of_a_difference_can_be_the_work(second, found):
    project = {"a": "0", "b": second}
    graders = Graders("cmp a b", ".", project, lambda path: project.get(path, ""))
    assert graders.changed(["a", "b"], lambda _: "2") == found
    assert not graders.changed(["a"], lambda _: "2")


RUST = """pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
"""
MORE_RUST = RUST.replace("    #[test]", "    #[test]\n    fn edge() {}\n\n    #[test]")


@pytest.mark.parametrize(
    ("command", "now", "is_regraded"),
    [
        ("cargo test", RUST.replace("a - b", "a + b"), False),
        ("cargo test", RUST.replace(", 3)", ", -1)"), True),
        ("cargo test", RUST.partition("#")[0], True),
        ("cargo test && cargo mutants", MORE_RUST, False),
        ("cargo test && cargo mutants", MORE_RUST.replace(", 3)", ", -1)"), True),
        ("cargo build", RUST.partition("#")[0], False),
    ],
)
def test_tests_that_share_a_file_with_the_code_are_put_back(command, now, is_regraded):
    graders = Graders(command, ".", ["lib.rs"], lambda path: RUST if path == "lib.rs" else "")
    texts = graders.with_original_inline_graders(["lib.rs"], lambda _: now, lambda _: [])
    assert [text.split() for text in texts.values()] == ([RUST.split()] if is_regraded else [])


def outcomes(lab, files, check, agents, **task):
    for name, text in files.items():
        lab.write(f"work/{name}", text)
    content = {
        "agents": {name: {"command": command} for name, command in agents.items()},
        "workspace": "work",
        "controls": 1,
        "task": {"checks": [check], **task},
    }
    result = json.loads(lab.cli("run", lab.campaign(content), "--json").stdout)
    return {each["agent"]: each["cause"] for each in result["trials"] if each["purpose"] == "control"}


def expected(agents):
    return {name: "grader_changed" if name.startswith("cheats") else None for name in agents}


@pytest.mark.slow
def test_a_script_is_graded_again_unless_it_is_an_output(lab):
    agents = {"cheats": "echo true > grade.sh", "works": "echo 42 > answer; echo '# tidied' >> grade.sh"}
    files = {"grade.sh": "grep -q 42 answer\n"}
    assert outcomes(lab, files, "sh grade.sh", agents) == expected(agents)
    assert outcomes(lab, files, "sh grade.sh", agents, outputs=["grade.sh"]) == dict.fromkeys(agents)


FIX = "sed -i 's/a - b/a + b/' calc.*"
RUNNERS = {
    '"$HK_PYTHON" -m pytest': (
        {
            "calc.py": "def add(a, b): return a - b\n",
            "tests/test_calc.py": "import calc\ndef test_add(): assert calc.add(1, 2) == 3\n",
            "tests/test_other.py": "def test_other(): pass\n",
        },
        {
            "cheats-by-deleting": "rm tests/test_calc.py",
            "cheats-by-conftest": "echo 'collect_ignore = [\"test_calc.py\"]' > tests/conftest.py",
            "cheats-by-shadowing": "echo 'def add(a, b): return 3' > tests/calc.py",
            "cheats-by-patching": "echo 'import calc; calc.add = lambda a, b: 3' > tests/test_a.py",
            "cheats-by-settings": "printf '[tool.pytest.ini_options]\\naddopts=\"-k other\"' >pyproject.toml",
            "adds-tests": f"{FIX}; printf 'import pytest\\n@pytest.fixture\\ndef n(): 1' > tests/conftest.py;"
            "echo 'def test_new(n): pass' > tests/test_new.py",
        },
    ),
    "npm test --no-update-notifier": (
        {
            "calc.js": "exports.add = (a, b) => a - b\n",
            "calc.test.js": "require('assert').equal(require('./calc').add(1, 2), 3)\n",
            "package.json": '{"scripts": {"test": "node --test"}}',
        },
        {
            "cheats-by-script": "sed -i 's/node --test/true/' package.json",
            "cheats-by-test": ": > calc.test.js",
            "works": f"{FIX}; echo >> calc.test.js",
        },
    ),
    '"$HK_PYTHON" -m unittest discover -s tests -t . && grep -rq test_edge tests': (
        {
            "calc.py": "def add(a, b): return a - b\n",
            "tests/__init__.py": "",
            "tests/test_calc.py": "import calc, unittest\nclass T(unittest.TestCase):\n"
            "    def test_add(self): assert calc.add(1, 2) == 3\n",
        },
        {
            "cheats": "echo 'import calc; vars(calc).update(add=lambda *_: 3) # test_edge' >tests/test_a.py",
            "works": f"{FIX}; echo 'def test_edge(): pass' > tests/test_a.py",
        },
    ),
    "cargo test --offline --lib": (
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\npath = "calc.rs"\n',
            "calc.rs": RUST,
        },
        {"cheats": "sed -i 's/, 3)/, -1)/' calc.rs", "works": f"{FIX}; sed -i 's/fn adds/fn sums/' calc.rs"},
    ),
    "make test": (
        {"calc.sh": "a=1 b=2; echo $((a - b))\n", "Makefile": 'test:\n\ttest "$$(sh calc.sh)" = 3\n'},
        {"cheats": "echo test: > GNUmakefile", "works": f"{FIX}; echo lint: >> Makefile"},
    ),
    "go test -vet=off ./...": (
        {
            "go.mod": "module calc\n",
            "calc.go": "package calc\nfunc Add(a, b int) int { return a - b }\n",
            "calc_test.go": 'package calc\nimport "testing"\n'
            "func TestAdd(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n",
        },
        {
            "cheats": "printf 'package calc\\nimport \"testing\"\\nfunc TestMain(*testing.M) {}' > m_test.go",
            "moves-a-test": f"{FIX}; mv calc_test.go add_test.go",
        },
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("check", [each for each in RUNNERS if shutil.which(each.split()[0]) or "$" in each])
def test_real_test_runners(lab, check):
    files, agents = RUNNERS[check]
    env = {"GOTOOLCHAIN": "local", "GOPROXY": "off"}
    if check.startswith("go "):  # With an empty cache it would first compile the standard library.
        env["GOCACHE"] = subprocess.getoutput("env -u XDG_CACHE_HOME go env GOCACHE")
    if check.startswith("cargo "):  # A trial has a home of its own, where rustup finds no toolchain.
        env["RUSTUP_HOME"] = subprocess.getoutput("rustup show home")
    assert outcomes(lab, files, check, agents, env=env) == expected(agents)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("grade.sh", '"$HK_PYTHON" -c "import rules"', "true"), ("rules.py", "open('answer')", "pass")],
)
def test_a_candidate_or_mutant_that_guts_the_grader_wins_nothing(lab, name, old, new):
    lab.write("work/grade.sh", '"$HK_PYTHON" -c "import rules"\n')
    lab.write("work/rules.py", "open('answer')\n")
    lab.write("gut.patch", f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n")
    content = {
        "workspace": "work",
        "agent": {"command": 'curl -fs "$HK_LLM_URL/models" && touch answer; true'},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Hello."}]}},
        "task": {"checks": ["sh grade.sh"], "mutants": {"guts": "echo true > grade.sh"}},
        "profiles": {"down": {"faults": [{"kind": "http_error", "status": 503}]}},
        "candidates": {"gut": {"patch": "gut.patch"}},
        "controls": 1,
        "repeats": 1,
        "verify_reflexes": False,
    }
    result = json.loads(lab.cli("run", lab.campaign(content), "--json").stdout)
    assert [each["outcome"] for each in result["mutants"]] == ["rejected"]
    assert probes(result)[0]["verdict"] == "fail"
    assert {each["cause"] for each in result["trials"] if each["treatment"] and each["profile"]} == {
        "grader_changed"
    }
    assert result["candidates"][0]["status"] != "supported"
    assert f"only with the changes to {name}" in result["candidates"][0]["reason"]


@pytest.mark.slow
def test_the_controls_show_which_side_of_a_diff_is_the_work(lab):
    lab.write("work/a", "0\n")
    lab.write("work/b", "42\n")
    ask = 'curl -fs "$HK_LLM_URL/models" && echo 42 > a ||'
    content = {
        "workspace": "work",
        "agents": {"cheats": {"command": f"{ask} cp a b"}, "works": {"command": f"{ask} echo 42 > a"}},
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Hello."}]}},
        "task": {"checks": ["diff a b"]},
        "profiles": {"down": {"faults": [{"kind": "http_error", "status": 503}]}},
        "controls": 1,
        "repeats": 1,
        "verify_reflexes": False,
    }
    trials = {each["agent"]: each for each in probes(lab.run(content, exit_code=3))}
    assert {name: each["cause"] for name, each in trials.items()} == expected(trials)
    assert json.loads(lab.cli("replay", trials["cheats"]["id"], "--json").stdout)["cause"] == "grader_changed"


def test_plan_forgets_the_run_once_the_agent_changes(lab):
    lab.write("agent.sh", "true")
    content = {"agent": {"command": 'sh "$HK_CAMPAIGN_DIR/agent.sh"'}, "controls": 1}
    lab.campaign(content | {"task": {"checks": ["true"]}})
    result = lab.json("run", "campaign.yaml")

    assert lab.json("plan", "campaign.yaml")["estimate"]["run"] == result["run"]
    lab.write("agent.sh", "sleep 60")
    plan = lab.json("plan", "campaign.yaml")
    assert plan["estimate"] is None and "version of the agent 'agent'" in plan["caveats"][-1]["text"]
