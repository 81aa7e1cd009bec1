"""What happened in a trial, as a list of events.

Scheduling, breaking and judging meet only here: the gateway and the trial write events, and verdicts,
findings, proposals and timelines read nothing else. Checks get the same events as JSON Lines, and the
evidence stores them.
"""

from hardknock_chaos.history.events import (
    CONNECTION,
    KEYS,
    Action,
    Announced,
    AnyEvent,
    AskedForHelp,
    Billed,
    Changed,
    Checked,
    Closed,
    Ending,
    Endpoint,
    Event,
    Exited,
    Fired,
    Forestalled,
    Forwarded,
    Noted,
    Printed,
    Reacted,
    Replied,
    Requested,
    Restarted,
    Source,
    Spared,
)
from hardknock_chaos.history.exchanges import Exchange, refuses_credential, times_done_by
from hardknock_chaos.history.history import SLACK_MS, History

__all__ = [
    "CONNECTION",
    "KEYS",
    "SLACK_MS",
    "Action",
    "Announced",
    "AnyEvent",
    "AskedForHelp",
    "Billed",
    "Changed",
    "Checked",
    "Closed",
    "Ending",
    "Endpoint",
    "Event",
    "Exchange",
    "Exited",
    "Fired",
    "Forestalled",
    "Forwarded",
    "History",
    "Noted",
    "Printed",
    "Reacted",
    "Replied",
    "Requested",
    "Restarted",
    "Source",
    "Spared",
    "refuses_credential",
    "times_done_by",
]
