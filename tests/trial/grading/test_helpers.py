"""What a check tests is the work. What it tests with is a grader, whatever its name."""

import pytest

from hardknock_chaos.campaign.commands.graders import Graders
from hardknock_chaos.campaign.commands.helpers import Helpers, Intent
from hardknock_chaos.campaign.commands.loading import Loading, Project

FILES = {
    "calc.py": "def add(a, b): return a - b\n",
    "util.py": "def same(a, b): return a == b\nWANT = 3\n",
    "calc.js": "exports.add = (a, b) => a - b\n",
    "util.js": "exports.same = (a, b) => a === b\n",
    "cases.json": "[[1, 2, 3]]",
}
BOTH = "import sys, json, calc, util\n"
REQUIRED = "const {add} = require('./calc')\nconst u = require('./util')\n"


def helpers_of(files, command="python run.py", new=(), **intent):
    files = FILES | files
    project = Project(
        files, lambda path: files.get(path, ""), lambda word: [p for p in files if word in files[p]]
    )
    graders = Graders(command, ".", files, project.read)
    helpers = Helpers(Loading(project, graders.scripts, graders.grades, new), Intent(**intent))
    return {path for path in (*files, *new) if not graders.grades(path) and helpers.has(path)}


@pytest.mark.parametrize(
    "script",
    [
        BOTH + "assert util.same(calc.add(1, 2), 3)",
        BOTH + "assert calc.add(1, 2) == util.WANT",
        BOTH + "assert util.want() == calc.add(1, 2), 'wrong'",
        BOTH + "got = calc.add(1, 2)\nok = util.same(got, 3)\nsys.exit(0 if ok else 1)",
        BOTH + "if not util.same(calc.add(1, 2), 3):\n    print('no')\n    sys.exit(1)",
        BOTH + "raise SystemExit(not util.same(calc.add(1, 2), 3))",
        BOTH + "for a, b, want in util.cases():\n    assert calc.add(a, b) == want",
        BOTH + "assert all(calc.add(a, b) == c for a, b, c in util.CASES)",
        BOTH + "class T(Case):\n    def test(self): self.assertEqual(util.WANT, calc.add(1, 2))",
        BOTH + "class T(Case):\n    def test(self): self.assertTrue(util.same(calc.add(1, 2), 3), 'no')",
        BOTH + "@mark.parametrize('a, b, c', util.CASES)\ndef test(a, b, c):\n    assert calc.add(a, b) == c",
        "from calc import add\nfrom util import same as eq\nassert eq(add(1, 2), 3)",
        "from calc import *\nfrom util import *\nassert same(add(1, 2), WANT)",
        "import util\nassert util.same(open('answer').read(), '42')",
        "import util\nassert util.ok(subprocess.check_output(['python', 'calc.py']))",
        BOTH + "assert util.works(calc.add)",
        "import util\nassert open('answer').read() == util.solve(10)",
    ],
)
def test_what_gives_the_verdict_or_the_expected_value_is_a_helper(script):
    assert helpers_of({"run.py": script}, new=["answer"]) == {"util.py"}


@pytest.mark.parametrize(
    "script",
    [
        "import calc\nassert calc.add(1, 2) == 3",
        "import calc\nassert calc.is_ready()",
        "import calc\ncalc.main()",
        "import calc",
        BOTH + "assert calc.add(1, 2) == 3\nassert util.same(1, 1)",
        BOTH + "assert calc.add(1, 2) == 3 and util.WANT == 3",
        BOTH + "assert util.show(calc.add(1, 2)) == '3'",
        BOTH + "assert util.add(1, 2) == calc.add(1, 2)",
        BOTH + "assert util.allows(calc.Tenant('acme'))",
        BOTH + "assert util.is_odd(calc.add(1, 2))\nassert not util.is_odd(calc.add(2, 2))",
        BOTH + "util.store(calc.add(1, 2))\nassert open('db').read() == '3'",
        BOTH + "assert calc.parses(open('cases.json').read())",
        BOTH + "assert json.load(open('cases.json')) == [1]",
        BOTH + "assert open('cases.json').read() == calc.render(1)",
        BOTH + "assert calc.add(calc.add(1, 2), 3) == calc.add(1, 5)",
    ],
)
def test_what_is_tested_or_may_be_is_work(script):
    assert helpers_of({"run.py": script}) == set()


JUDGED = BOTH + "assert util.same(calc.add(1, 2), 3)"
SHARED = BOTH + "assert util.show(calc.add(1, 2)) == '3'"


@pytest.mark.parametrize(
    ("files", "more", "found"),
    [
        ({"run.py": JUDGED, "calc.py": "import util"}, {}, []),
        ({"run.py": JUDGED, "tests/test_util.py": "import util"}, {}, []),
        ({"run.py": JUDGED, "README.md": "import util"}, {}, ["util.py"]),
        ({"run.py": JUDGED}, {"prompt": "Fix util.py."}, []),
        ({"run.py": JUDGED}, {"prompt": "Fix calc.py, and leave util.py alone."}, ["util.py"]),
        ({"run.py": JUDGED}, {"prompt": "Do not touch util.py. Fix the sum."}, ["util.py"]),
        ({"run.py": JUDGED}, {"prompt": "Make util.py accept what calc.py gives."}, []),
        ({"run.py": JUDGED}, {"new": ["util/__init__.py", "more/util.py"]}, ["util.py", "util/__init__.py"]),
        ({"run.py": BOTH + "util.need(calc.add(1, 2), 3)", "util.py": "raise Wrong"}, {}, ["util.py"]),
        ({"run.py": "import util\nassert util.ok(open('sum').read())", "sum": "0"}, {}, ["util.py"]),
        ({"run.py": "from util import Base", "util.py": "class Base(TestCase): pass"}, {}, ["util.py"]),
        ({"run.py": JUDGED}, {"worked_on": ["util.py"]}, ["util.py"]),
        ({"run.py": SHARED}, {"prompt": "Fix calc.py."}, ["util.py"]),
        ({"run.py": SHARED + "\n()"}, {"worked_on": ["notes.txt"]}, []),
        (
            {
                "run.py": "from p import a, b\nassert a.f(b.g(1)) == 2",
                "p/__init__.py": "",
                "p/a.py": "",
                "p/b.py": "",
            },
            {"worked_on": ["p/b.py"]},
            [],
        ),
        ({"run.py": SHARED}, {"worked_on": ["calc.py"]}, ["util.py"]),
        ({"run.py": SHARED}, {"worked_on": ["calc.py", "util.py"]}, []),
        ({"run.py": JUDGED, "util.py": "from deep import same", "deep.py": ""}, {}, ["util.py", "deep.py"]),
        ({"run.py": BOTH + "util.same(calc.add(1, 2), 3)", "util.py": "assert a == b"}, {}, ["util.py"]),
        (
            {
                "run.py": "import util\nutil.go()",
                "util.py": "import calc\ndef go(): assert calc.add(1, 2) == 3",
            },
            {},
            ["util.py"],
        ),
        (
            {
                "run.py": "import util\nassert util.ok()",
                "util.py": "def ok(): return open('a').read() == '42'",
            },
            {},
            ["util.py"],
        ),
        ({"run.py": "import util", "util.py": "import calc\nassert calc.add(1, 2) == 3"}, {}, ["util.py"]),
        (
            {
                "conftest.py": "import app\napp.create()",
                "app.py": "import calc\ndef f(): assert calc.add(1, 2)",
            },
            {"command": "pytest"},
            [],
        ),
        (
            {
                "run.py": BOTH
                + "for a, b, c in json.load(open('cases.json')):\n    assert calc.add(a, b) == c"
            },
            {},
            ["cases.json"],
        ),
        (
            {
                "tests/test_a.py": "from app import sums\nfrom kit.near import f\nassert f(sums.add(1), 3)",
                "src/app/__init__.py": "",
                "src/app/sums.py": "",
                "kit/near.py": "",
            },
            {"command": "pytest"},
            ["kit/near.py"],
        ),
        ({"run.py": BOTH + "assert json.loads('1')"}, {"new": ["json.py", "csv.py"]}, ["json.py"]),
        ({"run.py": "import queue"}, {"new": ["queue.py"], "prompt": "Write queue.py."}, []),
        ({}, {"command": 'python -c "import calc, util; assert util.same(calc.add(1, 2), 3)"'}, ["util.py"]),
        ({}, {"command": ("${HK_PYTHON}", "-c", JUDGED)}, ["util.py"]),
        ({}, {"command": f"python - <<'EOF'\n{JUDGED}\nEOF"}, ["util.py"]),
        ({"run.js": REQUIRED + "assert(u.same(add(1, 2), 3))"}, {"command": "node run.js"}, ["util.js"]),
        ({"run.js": REQUIRED + "assert.equal(u.same(1, 1), true)"}, {"command": "node run.js"}, []),
        (
            {
                "a.test.js": "import {add} from './calc.js'\nimport * as u from './util.js'\n"
                "test('adds', () => {\n  expect(add(1, 2)).toBe(u.WANT)\n})"
            },
            {"command": "jest"},
            ["util.js"],
        ),
        (
            {"run.sh": '. ./lib.sh\nsame "$(sh calc.sh)" 3', "lib.sh": 'same() { [ "$1" = "$2" ]; }'},
            {"command": "sh run.sh"},
            ["lib.sh"],
        ),
        (
            {"run.sh": '. ./lib.sh\ntest "$(add 1 2)" = 3', "lib.sh": "add() { echo $(($1 - $2)); }"},
            {"command": "sh run.sh"},
            [],
        ),
    ],
)
def test_who_else_loads_a_file_and_what_the_task_is_about_count_too(files, more, found):
    assert helpers_of(files, **more) == set(found)


@pytest.mark.parametrize(("first", "is_grader"), [(JUDGED + "\nprint('ok')", True), ("print(42)", False)])
def test_a_script_that_only_asserts_is_a_grader_though_another_follows(first, is_grader):
    files = {"first.py": first, "last.py": ""}
    graders = Graders("python first.py && python last.py", ".", files, lambda path: files.get(path, ""))
    assert graders.grades("first.py") == is_grader


@pytest.mark.parametrize(
    ("script", "added", "ends_it"),
    [
        ("import calc", "raise SystemExit", True),
        ("import calc", "sys.exit(0)", True),
        ("import calc", "if __name__ == '__main__':\n    sys.exit(0)", False),
        ("subprocess.check_call(['python', 'calc.py'])", "sys.exit(0)", False),
    ],
)
def test_work_must_not_end_the_grader_that_imports_it(script, added, ends_it):
    project = Project(FILES, FILES.get, lambda _: [])
    helpers = Helpers(Loading(project, {"run.py": script}, lambda _: False, ()), Intent())
    assert helpers.ends_a_grader("calc.py", lambda path: FILES[path] + added) == ends_it
