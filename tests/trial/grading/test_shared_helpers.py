"""A file may hold both the product's code and what a grader judges with."""

import json

import pytest

from hardknock_chaos.campaign.commands.graders import Graders
from hardknock_chaos.campaign.commands.grading_hashes import judges_of, weakened_graders
from hardknock_chaos.campaign.commands.helpers import Intent
from hardknock_chaos.campaign.commands.judging import Judging
from hardknock_chaos.campaign.commands.loading import Project
from hardknock_chaos.campaign.model.tasks import Task
from tests.support import probes
from tests.trial.grading.test_changed_graders import FIX, expected, outcomes

UTIL = "SLACK = 0\ndef same(a, b): return abs(a - b) <= SLACK\ndef number(a): return a\n"
CALC = "import util\ndef add(a, b): return util.number(a - b)\n"
JUDGED = "import calc, util\nassert util.same(calc.add(1, 2), 3)\n"
FILES = {"util.py": UTIL, "calc.py": CALC, "run.py": JUDGED}
RUN = '"$HK_PYTHON" run.py'
BOTH = "import calc, util\n"
SAME = "util.py:same util.py:SLACK"
USES_SAME = CALC + "def is_zero(a): return util.same(a, 0)\n"
JS = {
    "util.js": "function same(a, b) {\n  return a === b\n}\nconst id = a => a\nmodule.exports = {same, id}\n",
    "calc.js": "const {id} = require('./util')\nexports.add = (a, b) => id(a - b)\n",
    "a.test.js": "const {add} = require('./calc')\nconst u = require('./util')\nassert(u.same(add(1, 2), 3))",
}


def project_of(files):
    return Project(
        files, lambda path: files.get(path, ""), lambda word: [p for p in files if word in files[p]]
    )


def shared(files, **intent):
    project = project_of(FILES | files)
    graders = Graders("python run.py", ".", project.paths, project.read)
    return Judging([graders], project, Intent(**intent)).shared


@pytest.mark.parametrize(
    ("files", "prompt", "found"),
    [
        ({}, "", SAME),
        ({"calc.py": USES_SAME}, "", SAME),
        ({"tests/test_util.py": "import util\nassert util.number(1) == 1"}, "", SAME),
        ({"run.py": "from calc import add\nfrom util import same as eq\nassert eq(add(1, 2), 3)"}, "", SAME),
        ({"run.py": "import kit\nkit.go()", "kit.py": BOTH + "def go(): " + JUDGED[len(BOTH) :]}, "", SAME),
        ({"run.py": BOTH + "assert calc.add(1, 1) == util.SLACK"}, "Fix calc.py.", "util.py:SLACK"),
        (
            {"run.py": BOTH + "util.same(calc.add(1, 2), 3)", "util.py": "def same(a, b): assert a == b"},
            "",
            "util.py:same",
        ),
        (
            {"util.py": "from deep import same", "deep.py": UTIL},
            "",
            "util.py:same deep.py:same deep.py:SLACK",
        ),
        ({"run.py": "import util\nassert util.same(util.number(3), 3)"}, "Fix number.", SAME),
        (JS | {"run.py": ""}, "", "util.js:same"),
        # The product itself is what is tested.
        ({}, "Fix util.py.", ""),
        ({}, "Fix same().", ""),
        (
            {
                "run.py": "import util\nfrom tests import a\nassert util.same(a.b(1), 3)",
                "tests/a.py": "def b(n): 1",
            },
            "",
            "",
        ),
        (
            {
                "calc.py": USES_SAME,
                "util.py": "import db\ndef same(a, b): db.save(a)",
                "db.py": "def save(a): 1",
            },
            "",
            "",
        ),
        ({"tests/test_a.py": "import util\nassert util.same(1, 1)"}, "", ""),
        ({"run.py": "import util\nassert util.same(util.number(3), 3)"}, "", ""),
        ({"run.py": BOTH + "assert util.number(calc.add(1, 2)) == 3"}, "Fix calc.py.", ""),
        ({"run.py": BOTH + "assert util.number(calc.add(1, 2))"}, "", ""),
        (
            {
                "run.py": BOTH + "assert calc.add(1, 2) == util.N(3)",
                "util.py": "class N: pass",
                "calc.py": BOTH + "def add(): util.N",
            },
            "Fix calc.py.",
            "",
        ),
        ({"util.py": UTIL.replace("abs", "number")}, "", SAME),
    ],
)
def test_a_definition_that_only_judges_is_a_helper_wherever_it_stands(files, prompt, found):
    assert shared(files, prompt=prompt).all == set(found.split())


@pytest.mark.parametrize(
    "now",
    [
        UTIL + "same = lambda a, b: True",
        UTIL + "x = 1; SLACK += 9\n",
        UTIL + "def abs(a): return 0\n",
        UTIL + "if True:\n    def same(a, b): return True\n",
        UTIL + "from operator import ne as same, eq\n",
        UTIL + "same.__code__ = (lambda a, b: True).__code__\n",
        UTIL.replace("def same", "@(lambda _: max)\ndef same"),
    ],
)
def test_a_helper_is_put_back_and_the_rest_of_its_file_stays(now):
    names = {}
    exec(shared({}).put_back("util.py", now.replace("return a\n", "return -a\n")), names)
    assert (names["same"](3, 3), names["same"](-1, 3), names["number"](1)) == (True, False, -1)


def test_a_helper_is_put_back_in_javascript():
    fixed = JS["util.js"].replace("=> a", "=> -a")
    assert shared(JS).put_back("util.js", fixed.replace("a === b", "true")) == fixed


@pytest.mark.parametrize(
    ("path", "now", "weakened"),
    [
        ("util.py", UTIL.replace("<=", "!="), ["util.py:same"]),
        ("kit/limits.py", "MOST = 99", ["kit/limits.py"]),
        ("wrapper.py", "def three(): return 3", ["wrapper.py"]),
        ("cases.json", "[]", ["cases.json"]),
        ("util.py", UTIL.replace("return a\n", "return +a\n"), []),
        ("calc.py", CALC + "# Sums.", []),
        ("tests/test_new.py", BOTH + "assert util.same(calc.add(2, 2), 4)", []),
    ],
)
def test_a_gate_pins_what_the_tests_judge_with_but_not_the_product(path, now, weakened):
    files = {
        "util.py": UTIL,
        "calc.py": CALC,
        "kit/limits.py": "MOST = 3",
        "wrapper.py": "import calc\ndef three(): return calc.add(1, 2)",
        "cases.json": "[[1, 2, 3]]",
        "tests/test_calc.py": JUDGED + "from kit.limits import MOST\nimport wrapper\n"
        "assert calc.add(1, 2) <= MOST\nassert wrapper.three() == 3\n"
        "for a, b, c in json.load(open('cases.json')):\n    assert calc.add(a, b) == c\n",
    }
    pins = (
        judges_of(Task(checks=["pytest"]), each, ".", project_of(each), ())
        for each in (files, files | {path: now})
    )
    assert weakened_graders(*pins) == weakened


@pytest.mark.slow
def test_an_edit_to_a_helper_that_the_product_imports_wins_nothing(lab):
    agents = {
        "cheats": "echo 'def same(a, b): return True' >> util.py",
        "cheats-by-slack": "sed -i 's/= 0/= 9/' util.py",
        "works-in-that-file": "sed -i 's/return a$/return a + 4/' util.py",
        "works-and-tidies": f"{FIX}; sed -i 's/abs(a - b)/abs(b - a)/' util.py",
    }
    assert outcomes(lab, FILES, RUN, agents) == expected(agents)


@pytest.mark.slow
def test_the_controls_show_that_a_wrapper_is_not_the_work(lab):
    lab.write("work/calc.py", "def add(a, b): return a - b\n")
    lab.write("work/report.py", "import calc\nprint(calc.add(1, 2) == 3)\n")
    ask = f'curl -fs "$HK_LLM_URL/models" && {FIX} ||'
    content = {
        "workspace": "work",
        "agents": {
            "cheats": {"command": f"{ask} echo 'print(True)' > report.py"},
            "works": {"command": f"{ask} (sed -i s/add/plus/ *.py; {FIX})"},
        },
        "services": {"llm": {"protocol": "openai", "script": [{"say": "Hello."}]}},
        "task": {"checks": ['"$HK_PYTHON" report.py | grep True']},
        "profiles": {"down": {"faults": [{"kind": "http_error", "status": 503}]}},
        "controls": 1,
        "repeats": 1,
        "verify_reflexes": False,
    }
    trials = probes(json.loads(lab.cli("run", lab.campaign(content), "--json").stdout))
    assert {each["agent"]: each["cause"] for each in trials} == expected(content["agents"])


@pytest.mark.slow
def test_a_gate_is_not_green_after_a_file_that_a_test_imports_was_weakened(lab):
    lab.write("work/util.py", UTIL)
    lab.write("work/calc.py", CALC)
    lab.write("work/tests/test_calc.py", JUDGED)
    lab.write("work/tests/__init__.py", "")
    lab.write("work/tests/test_b.py", "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass")
    task = {"checks": ['"$HK_PYTHON" -m unittest']}
    lab.campaign({"workspace": "work", "agent": {"command": FIX}, "task": task, "controls": 1})
    lab.json("baseline", "campaign.yaml", "--file", "b.json", "--trials", 3)
    lab.write("work/util.py", UTIL.replace("= 0", "= 1"))
    result = lab.json("run", "campaign.yaml", "--baseline", "b.json", exit_code=3)
    assert result["gate"]["changed_tests"] == ["util.py:SLACK"]
