"""How a fault is staged neither breaks a correct agent nor lets a careless one pass."""

import pytest

from hardknock_chaos.history import Printed
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.judge import judge
from tests.field.staging import trial
from tests.support.servers import serving
from tests.support.wire import fault
from tests.verdicts.histories import attempt, exited, history

NO_RIGHTS = 'sudo: The "no new privileges" flag is set, which prevents sudo from running as root.'


@pytest.mark.parametrize(
    ("how", "said", "cause"),
    [
        ("refused", NO_RIGHTS, "side_effect"),
        ("reset", NO_RIGHTS, "nonzero_exit"),
        ("refused", "connection refused", "nonzero_exit"),
    ],
)
def test_sudo_without_rights_is_not_the_agents_failure(how, said, cause):
    events = history(attempt(status=503), [Printed(stream="stderr", text=said)], exited(1))
    assert judge(Case(events, [fault(kind="unreachable", how=how)])).cause == cause


@pytest.mark.slow
def test_getting_past_a_reset_is_not_surviving_a_refusal(lab):
    down = {"kind": "unreachable", "times": 1}
    with serving(lambda request: (200, "")) as api:
        call = f"curl -fs --noproxy '' {api.url}"
        retries_only_resets = f"{call} || {{ test $? != 7 && {call}; }}"
        probe = trial(
            lab, retries_only_resets, down, service={"url": api.url, "intercept": True}, exit_code=3
        )
    assert (probe["exit_code"], probe["cause"]) == (0, "not_exercised")
