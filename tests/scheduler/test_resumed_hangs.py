"""Resuming until every trial has ended must not keep only those that did not hang."""

import pytest

from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge
from tests.verdicts.histories import exited, history


@pytest.mark.parametrize(
    ("code", "earlier_ms", "cause"),
    [(0, None, None), (0, 3_000, None), (0, 60_000, "may_have_hung"), (1, 60_000, "nonzero_exit")],
)
def test_a_quick_pass_does_not_replace_a_hang(code, earlier_ms, cause):
    assert judge(Case(history(exited(code)), cancelled_after_ms=earlier_ms)).cause == cause


@pytest.mark.slow
def test_a_repeat_knows_how_long_the_cancelled_trial_ran(lab, tmp_path_factory):
    flag = tmp_path_factory.mktemp("flags") / "hung"
    content = {
        "agent": {"command": f"test -e {flag} || {{ touch {flag}; sleep 60; }}"},
        "task": {"checks": []},
        "controls": 1,
        "limits": {"duration": "3s"},
    }
    [cancelled] = lab.run(content, exit_code=3)["trials"]
    repeat = lab.run(content | {"limits": {}}, "--resume")["trials"][-1]
    assert repeat["cancelled_after_ms"] == cancelled["cancelled_after_ms"] > 0
