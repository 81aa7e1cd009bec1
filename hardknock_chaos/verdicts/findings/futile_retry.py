from hardknock_chaos.history import Exchange
from hardknock_chaos.verdicts.case import Case

_MAX_ATTEMPTS = 3


def find(case: Case) -> str | None:
    # Grouped by endpoint, not by step: an agent that shrinks its prompt sends a new request each time.
    refused: dict[str, list[Exchange]] = {}
    for exchange in case.exchanges:
        if exchange.reply and exchange.reply.permanent:
            refused.setdefault(exchange.label, []).append(exchange)
    for label, attempts in refused.items():
        known_since = min(each.reply.at_ms for each in attempts if each.reply)
        informed = sum(each.request.at_ms >= known_since for each in attempts[1:])
        if 1 + informed > _MAX_ATTEMPTS:
            return f"The agent tried {label} {len(attempts)} times against an error that cannot pass."
    return None
