"""The call that a trial's ending is put down to."""

import pytest

from hardknock_chaos.verdicts import struck
from hardknock_chaos.verdicts.case import Case
from tests.verdicts.histories import attempt, exited, history

READ = {"method": "GET", "safe_to_repeat": True}


@pytest.mark.parametrize(("code", "step", "call"), [(0, 2, "GET /orders/*"), (1, 3, "POST /pay")])
def test_it_is_a_step_that_never_succeeded(code, step, call):
    case = Case(
        history(
            attempt(step=-1, housekeeping=True),
            attempt(status=429, step=1, **READ),
            attempt(step=1, attempt=2, **READ),
            attempt(status=429, step=2, path="/orders/7", **READ),
            attempt(status=429, step=3),
            exited(code),
        )
    )
    found = struck.deciding_call(case)
    assert (found.step, found.call) == (step, call)
    assert struck.steps(case) == {"api": [1, 2, 3]}


def test_if_all_succeeded_it_is_a_write_that_was_sent_again():
    case = Case(
        history(
            attempt(status=500, step=1, **READ),
            attempt(step=1, attempt=2, **READ),
            attempt(status=500, step=2, idempotency_key=1),
            attempt(step=2, attempt=2, idempotency_key=2),
            exited(0),
        )
    )
    found = struck.deciding_call(case)
    assert (found.step, found.is_write, found.attempts, found.idempotency_keys) == (2, True, 2, 2)


def test_there_is_none_without_a_fault():
    assert struck.deciding_call(Case(history(attempt(), exited(1)))) is None
