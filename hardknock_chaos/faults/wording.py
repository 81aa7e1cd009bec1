"""What the faults share when they put their settings into words."""

from typing import Any

from hardknock_chaos.common.units import counted

Unsaid = dict[str, Any]
"""The settings that have no words yet. A value may be a ladder's text, such as "up to 4"."""


def after_events_in_words(unsaid: Unsaid) -> str:
    events = unsaid.pop("after_events", None)
    return "" if events is None else f" after {counted(events, 'event')}"
