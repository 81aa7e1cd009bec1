import subprocess

import pytest

from hardknock_chaos.campaign.commands.strict_shell import argv_of_check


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
        ("false; true", False),
        ("! true; true", False),
        ("false && true; true", False),
        ("(false; true)", False),
        ("false | tee log; true", False),
        ("for each in a b; do ! test $each = a; done", False),
        ("if true; then false && true; true; fi", False),
        ("if false && true; then false; fi; echo 'a; false' \\; false", True),
        ("true || { echo no; exit 1; }; case a in a) true;; b) false;; esac", True),
        ("false; test $? -eq 1", True),
        ("true; test $? -eq 1", False),
        ('n=$(echo a | grep -c b); test "$n" = 0', True),
        ('n="$(echo a | grep -i -c b)"\ntest "$n" = 1', False),
        ("n=$(grep -sc b missing); true", False),
        ("true; n=$(echo a | grep -c b)", False),
        ("n=$(echo 0; false); true", False),
        ('! true\n# why\nif [ "$?" = 1 ]; then true; else false; fi', True),
        ("out=$(exit 3); code=$?; true; test $code = 3", True),
        ('test "$(false; echo $?)" = 1', True),
        ("false | tee log; test $? = 1", True),
        ('false | tee log; test "${PIPESTATUS[0]}" = 1', True),
        ("last() {\n  code=$?\n}\nlast", True),
        ("false; false; test $? -eq 1", False),
        ("false; true || exit $?", False),
        ('false; echo "status $?"; true', False),
        ("if true; then false; else code=$?; fi; true", False),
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
def test_any_failing_command_rejects(script, accepts, tmp_path):
    done = subprocess.run(argv_of_check(script, {}), cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0 if accepts else 1, b"")
