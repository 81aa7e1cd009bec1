"""Histories written by hand."""

from dataclasses import replace

from hardknock_chaos.history import Checked, Exited, Fired, Forwarded, History, Replied, Requested


def attempt(at_ms=0, status=200, *, hit=None, forwarded=None, took=1, reply=None, **request):
    """The events of one request. By default an error is a fault's, and anything else the service's.

    `hit` is False, or the fields of the fault's event."""
    if hit is None:
        hit = {} if status and status >= 400 else False
    number = object()
    asked = {"service": "api", "step": 1, "attempt": 1, "method": "POST", "path": "/pay", **request}
    events = [Requested(at_ms=at_ms, request=number, **asked)]
    if hit is not False:
        events.append(Fired(at_ms=at_ms, request=number, fault=0, kind="rate_limit", detail="", **hit))
    if hit is False if forwarded is None else forwarded:
        events.append(Forwarded(at_ms=at_ms, request=number))
    got = {
        "source": "fault" if hit is not False and status and status >= 400 else "service",
        "ending": "whole" if status else "abandoned",
        "ok": status == 200,
        **(reply or {}),
    }
    return [*events, Replied(at_ms=at_ms + took, request=number, status=status, **got)]


def exited(code, at_ms=1000):
    return [Exited(at_ms=at_ms, exit_code=code)]


def check(outcome, *, always=False):
    return [Checked(name="grade", outcome=outcome, always=always)]


def history(*parts):
    return History(
        replace(event, request=number) if hasattr(event, "request") else event
        for number, part in enumerate(parts, 1)
        for event in part
    )
