"""Ctrl-C while the command line is still loading."""

import subprocess
import sys

import pytest

LAUNCHER = """
import os, signal, sys
module, how = sys.argv[1:3]
del sys.argv[1:3]
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt(*_):
    signal.raise_signal(signal.SIGINT)

def on_import(event, arguments):
    if event == "import" and arguments[0] == module:
        if how == "in a finalizer":
            type("Dying", (), {"__del__": interrupt})()
        elif how == "in a class body":
            type("Owner", (), {"field": type("Field", (), {"__set_name__": interrupt})()})
        else:
            interrupt()

sys.addaudithook(on_import)
from _hardknock_chaos_launcher import main
main()
"""


@pytest.mark.parametrize(
    ("module", "how"),
    [
        ("hardknock_chaos", "plainly"),
        ("hardknock_chaos._version", "plainly"),
        ("click", "plainly"),
        ("trio", "in a finalizer"),
        ("trio", "in a class body"),
    ],
)
def test_it_exits_130_with_no_traceback(lab, module, how):
    argv = [sys.executable, "-c", LAUNCHER, module, how, "guard", "c.yaml", "--", "true", "--json"]
    done = subprocess.run(argv, cwd=lab.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "Interrupted.")
