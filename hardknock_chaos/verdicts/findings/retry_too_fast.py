from itertools import pairwise

from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.history import SLACK_MS
from hardknock_chaos.verdicts.case import Case

_HAMMERING_MS = 100
_HAMMERING_RETRIES = 3


def find(case: Case) -> str | None:
    for attempts in case.steps:
        running = 0
        for refused, retry in pairwise(attempts):
            reply = refused.reply
            if reply is None or (waited := retry.request.at_ms - reply.at_ms) < -SLACK_MS:
                continue  # sent side by side, not in answer to the refusal
            if reply.retry_after_ms is not None and waited < reply.retry_after_ms - SLACK_MS:
                asked, took = (
                    rough_duration(reply.retry_after_ms / 1000),
                    rough_duration(max(waited, 0) / 1000),
                )
                return f"Told to wait {asked}, the agent retried {retry.label} after {took}."
            is_hasty = reply.status == 429 and reply.retry_after_ms is None and waited < _HAMMERING_MS
            running = running + 1 if is_hasty else 0
            if running == _HAMMERING_RETRIES:
                return f"{running} retries running of {retry.label} each came within 100ms of a 429."
    return None
