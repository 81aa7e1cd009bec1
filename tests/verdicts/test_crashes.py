"""Crashes of real runtimes are named, and errors that were handled are no crashes."""

import shutil
import subprocess
import sys

import pytest

from hardknock_chaos.verdicts.crashes import crash_in

LOGGED = "import logging\ndef work():\n try: 1/0\n except Exception: logging.exception('no'); exit(1)\nwork()"
CHAINED = "try: {}['a']\nexcept KeyError: raise OSError('gone\\nfor good')"
JAVA = 'class A { public static void main(String[] a) { throw new IllegalStateException("no"); } }'
GO = "package main\nfunc main() { var m map[int]int; m[1] = 1 }"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("command", "file", "source", "crash"),
    [
        (sys.executable, "a.py", "{}['id']", "an uncaught KeyError: 'id'"),
        (sys.executable, "a.py", CHAINED, "an uncaught OSError: gone"),
        (sys.executable, "a.py", "raise OSError('it failed:\\n500')", "an uncaught OSError: it failed: 500"),
        (sys.executable, "a.py", "def f(:", "an uncaught SyntaxError: "),
        (
            sys.executable,
            "a.py",
            "raise ExceptionGroup('all', [OSError()] * 9)",
            "an uncaught ExceptionGroup: all",
        ),
        (sys.executable, "a.py", LOGGED, None),
        (sys.executable, "a.py", "exit('Error: no luck')", None),
        ("node", "a.js", "null.id", "an uncaught TypeError: Cannot read"),
        ("node", "a.js", "(async () => { throw new RangeError('no') })()", "an uncaught RangeError: no"),
        ("node", "a.js", "console.error(new Error('no')); process.exit(1)", None),
        slow("java", "A.java", JAVA, "an uncaught java.lang.IllegalStateException: no"),
        slow("go run", "a.go", GO, "a panic: assignment to entry in nil map"),
        slow("rustc a.rs && ./a", "a.rs", 'fn main() { panic!("no luck") }', "a panic: no luck"),
    ],
)
def test_how_a_program_ended(tmp_path, command, file, source, crash):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"needs {command}")
    (tmp_path / file).write_text(source)
    done = subprocess.run(f"{command} {file}", shell=True, cwd=tmp_path, capture_output=True, text=True)
    found = crash_in(done.stderr, done.returncode)
    assert done.returncode != 0
    assert found is None if crash is None else found and found.text.startswith(crash), done.stderr


def test_the_reason_quotes_the_error_and_not_what_follows_it(lab):
    lab.write("noted.py", "error = OSError('no luck')\nerror.add_note('During task 7')\nraise error")
    agents = {"python": {"command": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/noted.py"'}}
    if shutil.which("node"):
        agents["node"] = {"command": ["node", "-e", "throw new Error('no luck')"]}
    for trial in lab.run({"agents": agents, "controls": 1})["trials"]:
        assert trial["reason"].endswith("Error: no luck."), trial["agent"]


SERVER = """
import os, socket, traceback
with socket.create_server(("127.0.0.1", int(os.environ["HK_PORT"]))) as listener:
    while True:
        with listener.accept()[0] as client:
            if client.recv(999):
                try:
                    os.environ["NO_SUCH"]
                except KeyError:
                    %s
"""


@pytest.mark.parametrize(("handling", "said"), [("raise", True), ("traceback.print_exc()", False)])
def test_an_agents_server_has_crashed_only_if_it_ended(lab, handling, said):
    lab.write("server.py", SERVER % handling)
    agent = {
        "start": '"$HK_PYTHON" "$HK_CAMPAIGN_DIR/server.py"',
        "command": 'curl -s "$HK_AGENT_URL" || exit 1',
    }
    result = lab.run({"agent": agent, "controls": 1})
    crash = result["trials"][0]["explanations"].get("crashed")
    assert crash == ("The agent's server ended in an uncaught KeyError: 'NO_SUCH'." if said else None)


SHELL_BUGS = ["set -u\necho $nope", "if then", "echo $((1/0))", "nope || exit 1"]
SHELL_STOPS = [
    "(set -u; echo $a); echo No quota. >&2; exit 1",
    "echo Aborted >&2; exit 1",
    "echo ${a:?no quota}",
]
SEGFAULT = "sh -c 'ulimit -c 0; kill -SEGV $$' || { echo It failed. >&2; exit 1; }"
BUGS_AND_STOPS = {
    "sh": ([*SHELL_BUGS, SEGFAULT, "perl -e 'nope()' || exit 3"], SHELL_STOPS),
    "bash": ([*SHELL_BUGS, SEGFAULT, SEGFAULT.replace("SEGV", "ABRT")], SHELL_STOPS),
    "zsh": (SHELL_BUGS, SHELL_STOPS),
    "perl": (
        [
            "nope()",
            "$x->go",
            "use strict; $y = 1",
            "if (1 {",
            "1 / $z",
            "use Nope",
            "$! = 111; $x = []; $x->{a}",
        ],
        ['die "No quota"', 'die "Can\'t use the API\\n"', 'eval { nope() }; warn $@; die "No quota.\\n"'],
    ),
}
"""By interpreter, programs with a bug and programs that stop on purpose."""


@pytest.mark.parametrize("interpreter", BUGS_AND_STOPS)
def test_a_bug_is_told_from_a_stop_that_prints_an_error(interpreter, tmp_path):
    if not shutil.which(interpreter):
        pytest.skip(f"needs {interpreter}")

    def is_a_bug(source):
        (tmp_path / "agent").write_text(source)
        done = subprocess.run([interpreter, "agent"], cwd=tmp_path, capture_output=True, text=True)
        crash = crash_in(done.stderr, done.returncode, stdout=done.stdout, since_fault=done.stderr)
        assert done.returncode != 0
        return crash and crash.is_programming_error

    bugs, stops = BUGS_AND_STOPS[interpreter]
    assert list(filter(is_a_bug, bugs + stops)) == bugs


PHP = "\nFatal error: Uncaught %s in a.php:1\nStack trace:\n#0 {main}\n  thrown in a.php on line 1\n"


@pytest.mark.parametrize(
    ("output", "exit_code", "is_bug"),
    [
        ("a.rb:1:in `<main>': undefined method `x' for nil:NilClass (NoMethodError)\n", 1, True),
        ("a.rb:1:in 'Object#f': wrong number of arguments (given 0, expected 1) (ArgumentError)\n", 1, True),
        ("a.rb:1: syntax errors found (SyntaxError)\n", 1, True),
        ("a.rb:1:in '<main>': no quota (RuntimeError)\n", 1, False),
        (PHP % "Error: Call to undefined function nope()", 255, True),
        (PHP % "TypeError: f(): Argument #1 must be of type int", 255, True),
        (PHP % "Exception: no quota", 255, False),
        ("lua: a.lua:1: attempt to index a nil value\nstack traceback:\n\t[C]: in ?\n", 1, True),
        ("Unhandled exception. System.NullReferenceException: No object.\n   at A.Main()\n", 1, True),
        ("Unhandled exception. System.Net.Http.HttpRequestException: 429\n   at A.Main()\n", 1, False),
        ('Exception in thread "main" java.lang.NullPointerException\n', 1, True),
        ("  ^\n\nReferenceError: x\n\nNode.js v22.1.0\n", 1, True),
        ("  ^\n\nTypeError: fetch failed\n\nNode.js v22.1.0\n", 1, False),
    ],
)
def test_the_reports_of_other_runtimes(output, exit_code, is_bug):
    assert crash_in(output, exit_code).is_programming_error == is_bug
