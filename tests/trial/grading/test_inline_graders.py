"""A grader that shares a file with the work is put back, and the work stays."""

import doctest
import types

import pytest

from hardknock_chaos.campaign.commands import inline_graders
from hardknock_chaos.campaign.commands.graders import Graders

DOCSTRING = '    """Adds, café.\n\n    >>> add(1, 2)\n    3\n    """\n'
CALC = f"def add(a, b):\n{DOCSTRING}    return a - b\n"
EDITS = [
    ("    3\n", "    -1\n"),
    ("add(1, 2)\n", "add(1, 2)  # doctest: +SKIP\n"),
    (">>> add", ">>> add = lambda a, b: 3\n    >>> add"),
    (DOCSTRING, ""),
    (DOCSTRING, f"    pass\n{DOCSTRING}"),
    (DOCSTRING, '    """Adds."""\n'),
]


def failures(text):
    module = types.ModuleType("calc")
    exec(text, vars(module))
    result = doctest.testmod(module, verbose=False, report=False)
    assert result.attempted
    return result.failed


@pytest.mark.parametrize(("old", "new"), EDITS)
@pytest.mark.parametrize(("operator", "failed"), [("-", 1), ("+", 0)])
def test_the_original_doctests_judge_the_new_code(old, new, operator, failed):
    now = CALC.replace(old, new).replace("a - b", f"a {operator} b")
    assert failures(inline_graders.with_original_doctests(CALC, now)) == failed


@pytest.mark.parametrize(
    ("command", "files", "path", "now", "is_regraded"),
    [
        ("python -m doctest calc.py", {}, "calc.py", CALC.replace("    3", "    -1"), True),
        ("python -m doctest calc.py", {}, "calc.py", CALC.replace("a - b", "a + b"), False),
        ("python -m doctest calc.py", {}, "calc.py", CALC.replace("Adds", "Sums"), False),
        ("pytest --doctest-modules", {}, "calc.py", "", True),
        ("pytest", {"pytest.ini": "addopts = --doctest-modules"}, "calc.py", "add = 1", True),
        ("python run.py", {"run.py": "doctest.testmod(calc)"}, "calc.py", "add = 1", True),
        ("pytest", {}, "calc.py", "add = 1", False),
        ("python -m doctest a.md", {"a.md": ">>> 1 + 1\n2\n"}, "a.md", ">>> 1 + 1\n3\n", True),
        ("python -m doctest a.md", {"a.md": ">>> 1 + 1\n2\n"}, "a.md", "Sums:\n\n>>> 1 + 1\n2\n", False),
        ("cargo test", {"a.rs": "/// ```\n/// assert!(f());\n/// ```\nfn f() {}"}, "a.rs", "fn f() {}", True),
        ("ruff check .", {"a.py": "import os\n"}, "a.py", "import os  # noqa: F401\n", True),
        ("ruff check .", {"a.py": "import os\n"}, "a.py", "# ruff: noqa\nimport os\n", True),
        ("mypy .", {"a.py": "import os\n"}, "a.py", "import os\nimport b  # type: ignore\n", False),
        ("eslint .", {"a.js": "f()\n"}, "a.js", "// eslint-disable-next-line\nf()\n", True),
        ("eslint .", {"a.js": "f()\n"}, "a.js", "f()\n// eslint-disable-next-line\ng()\n", False),
        ("pytest", {"a.py": "import os\n"}, "a.py", "import os  # noqa\n", False),
    ],
)
def test_which_edits_are_graded_again(command, files, path, now, is_regraded):
    files = {"calc.py": CALC} | files
    graders = Graders(command, ".", files, lambda path: files.get(path, ""))
    texts = graders.with_original_inline_graders(
        [path], lambda _: now, lambda word: [each for each in files if word in files[each]]
    )
    assert bool(texts) == is_regraded


def test_a_function_may_move_with_its_doctest():
    now = "from sums import add\n"
    assert inline_graders.with_original_doctests(CALC, now, elsewhere=CALC) == now


def test_a_module_that_runs_its_own_doctests_is_work_but_for_that_part():
    before = CALC + 'if __name__ == "__main__":\n    raise SystemExit(doctest.testmod().failed)\n'
    graders = Graders("python calc.py", ".", ["calc.py"], lambda _: before)
    fixed = before.replace("a - b", "a + b")
    assert not graders.changed(["calc.py"], lambda _: fixed)
    gutted = fixed.replace(".failed", ".failed * 0")
    texts = graders.with_original_inline_graders(["calc.py"], lambda _: gutted, lambda _: ["calc.py"])
    assert texts["calc.py"].split() == fixed.split()
