"""The default timeout grows by what faults impose, and never without end."""

import pytest

from hardknock_chaos.history import Fired, History, Replied, Requested
from hardknock_chaos.trial.agent.time_limit import imposed_on
from tests.support.wire import fault


def struck(count, *, seconds=0, ok=False, told_ms=None, **fired):
    history = History()
    for n in range(count):
        began, ended = n * seconds * 1000, (n + 1) * seconds * 1000
        history.events += [
            Requested(at_ms=began, request=n, service="api", step=n, attempt=1, method="GET"),
            Fired(at_ms=began, fault=0, kind="", detail="", request=n, **fired),
            Replied(at_ms=ended, request=n, source="fault", ending="whole", ok=ok, retry_after_ms=told_ms),
        ]
    return history


@pytest.mark.parametrize(
    ("keys", "history", "seconds"),
    [
        ({"kind": "http_error", "duration": "1h"}, struck(0), 0),
        ({"kind": "http_error", "duration": "1h"}, struck(9), 7200),
        ({"kind": "http_error"}, struck(9), 0),
        ({"kind": "rate_limit", "times": 5}, struck(5, told_ms=60_000), 300),
        ({"kind": "rate_limit"}, struck(500, told_ms=60_000), 180),
        ({"kind": "stall"}, struck(500, seconds=900, code="silence"), 1800),
        ({"kind": "stall"}, struck(1, seconds=30, code="silence"), 30),
        ({"kind": "latency", "delay": "5m"}, struck(4, seconds=300, ok=True, delay_ms=300_000), 1200),
        ({"kind": "latency", "delay": "5m"}, struck(500, seconds=300, ok=True, delay_ms=300_000), 30_000),
    ],
)
def test_the_extension(keys, history, seconds):
    assert imposed_on(history, [fault(**keys)]) == seconds
