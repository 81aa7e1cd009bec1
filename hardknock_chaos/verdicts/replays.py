"""The ways in which a recording can break a correct agent, as the real service would not."""

from hardknock_chaos.history import Checked, Exchange
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.routine import is_a_write


def unseen_effect(case: Case, checks: list[Checked]) -> str | None:
    """A replayed write that the checks may have missed. A built-in check looks at no service."""
    only_commands = all(check.exit_code is not None for check in checks if check.outcome == "rejected")
    return note.text if only_commands and (note := case.note("effect_unseen")) else None


def misleading_read(case: Case) -> str | None:
    """A read that was replayed after a fault had kept a write from its service. In the recording that write
    happened, so an agent that looks before it sends again is told that there is no need."""
    missing: dict[str, dict[int, Exchange]] = {}
    for each in case.exchanges:
        request, writes = each.request, missing.setdefault(each.request.service, {})
        if is_a_write(each):
            if each.forwards:
                writes.pop(request.step, None)
            elif each.faults and each.request.attempt == 1:
                writes[request.step] = each
        elif writes and each.reply and each.reply.source == "recording" and _asks_for_state(each):
            return (
                f"{each.label} was answered from the recording, in which {next(iter(writes.values())).call} "
                "had succeeded. The real service might have said that it had not."
            )
    return None


def _asks_for_state(read: Exchange) -> bool:
    return not read.request.housekeeping and read.request.protocol in ("http", "mcp")
