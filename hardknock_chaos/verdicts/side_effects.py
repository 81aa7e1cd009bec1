"""The ways in which staging a fault can break a correct agent, as the real trouble would not."""

from hardknock_chaos.faults.effects import WARNING
from hardknock_chaos.history import Fired, Printed
from hardknock_chaos.verdicts.case import Case

_SUDO_HAS_NO_RIGHTS = ('sudo: The "no new privileges" flag is set', "sudo: effective uid is not 0")


def suspected(case: Case) -> str | None:
    """The side effect that may be why the agent failed."""
    if note := case.note("jwt_unused"):
        # A fault that answers a request keeps its token from being seen.
        later = (each for each in case.history.of(Fired) if each.at_ms >= note.at_ms)
        if all(each.code == WARNING for each in later):
            return (
                "To announce the `ttl`, a JWT's `exp` was lowered, which breaks its signature, and the agent "
                "never presented that token. If it verifies its own tokens, use `at` in place of `ttl`. "
                "If it sends them to another service, declare that."
            )
    if any(fault.refuses_connections for fault in case.faults) and any(
        words in line.text for line in case.history.of(Printed) for words in _SUDO_HAS_NO_RIGHTS
    ):
        return "`sudo` gains no rights while `unreachable` watches connections. Give the fault `how: reset`."
    return None
