from collections.abc import Callable

from hardknock_chaos.history import Announced, Exchange, Fired, Requested
from hardknock_chaos.verdicts.case import Case


def find(case: Case) -> str | None:
    if again := _used_again(case, lambda each: each.credential_refused, lambda request: request.credential):
        return f"The agent sent a credential that had been refused, for {again.label}."
    if again := _used_again(case, lambda each: each.session_gone, lambda request: request.session):
        return f"The agent sent a session id that had expired, for {again.label}."
    if again := _used_again(case, _called_a_dropped_tool, lambda request: request.tool):
        return f"The agent called {again.label} again after learning that it was gone."
    return _ignored_announcement(case)


def _called_a_dropped_tool(exchange: Exchange) -> bool:
    return exchange.request.tool is not None and any(fault.tools for fault in exchange.faults)


def _used_again(
    case: Case, is_refusal: Callable[[Exchange], bool], state: Callable[[Requested], object]
) -> Exchange | None:
    dead_since: dict[tuple[str, object], float] = {}
    for exchange in case.exchanges:
        request = exchange.request
        if state(request) is None or exchange.reply is None or not is_refusal(exchange):
            continue
        key = (request.service, state(request))
        is_goodbye = request.housekeeping and request.method in ("DELETE", "GET")
        if key in dead_since and request.at_ms >= dead_since[key] and not is_goodbye:
            return exchange
        if not is_goodbye:
            dead_since.setdefault(key, exchange.reply.at_ms)
    return None


def _ignored_announcement(case: Case) -> str | None:
    outdated: set[str] = set()
    calls: dict[int, Requested] = {}
    for event in case.history.events:
        if isinstance(event, Announced):
            outdated.add(event.service)
        elif isinstance(event, Requested) and event.method == "tools/list":
            outdated.discard(event.service)
        elif isinstance(event, Requested) and event.tool and event.service in outdated:
            calls[event.request] = event
        elif isinstance(event, Fired) and event.tools and event.request in calls:
            return f"Told of a changed tool list, the agent called {event.tools[0]} without listing again."
    return None
