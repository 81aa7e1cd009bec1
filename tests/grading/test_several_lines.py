import subprocess

import pytest

from hardknock_chaos.campaign.strict_shell import argv_of_check


@pytest.mark.parametrize(
    ("script", "accepts"),
    [
        ("false\ntrue", False),
        ("true\n! true", False),
        ("! true\ntrue", False),
        ("! echo a | grep -q a  # it's there\ntrue", False),
        ("! grep -q 'a\nb' <<EOF\na\nEOF\ntrue", False),
        ("false && true\ntrue", False),
        ('test "$(echo "a")" = b &&\n  true\ntrue', False),
        ("for each in a b; do\n  ! test $each = a\ndone\ntrue", False),
        ("! false\ntrue && true\n! \\\n false\n", True),
        ("false && exit 1\ntrue", True),
        ("false && true || true\ntrue", True),
        ("if false && true\nthen false\nfi\nif\n! true\nthen false; fi", True),
        ("no() {\n  ! true\n}\nno || true", True),
        ("case a in\n  a) ! false ;;\n  b) true && true\nesac", True),
        ("cat > f <<'EOF'\n! a && b\nEOF\ntest \"$(cat f)\" = '! a && b'", True),
        ('a="$(echo "\n! b\n")"\ntest "$(echo $a)" = "! b"', True),
        ("a=$((1 << 2))\n! test $a = 4\ntrue", False),
        ("false; true\n", True),
        ("test -f none && . ./none\nfalse && found=1\ntrue", True),
        ("false | tee log\ntrue", False),
        ("true | false 2>&1 | tee log | tail -3", False),
        ("false && true | tee log\ntrue", False),
        ("false | true | tee log\ntrue", True),
        ("false | tee log || true\n! true | tee log | false", True),
        ("if [[ a != b ]]; then exit 1; fi", False),
        ("#!/bin/bash\nset -euo pipefail\nwords=(a b)\ntest ${words[1]} = b", True),
        ("#!/usr/bin/env bash\nfalse\ntrue", False),
    ],
)
def test_any_failing_line_rejects(script, accepts, tmp_path):
    done = subprocess.run(argv_of_check(script, {}), cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0 if accepts else 1, b"")
