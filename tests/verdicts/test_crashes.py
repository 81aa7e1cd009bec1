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
