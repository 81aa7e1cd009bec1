"""Credentials that expire."""

from typing import Annotated, Any, Literal

from pydantic import field_validator

from hardknock_chaos.common.settings import Duration
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Avoided, Respond
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.credentials import identity_of
from hardknock_chaos.protocols.dialect import ErrorSpec
from hardknock_chaos.protocols.oauth_flow import asks_for_access
from hardknock_chaos.protocols.token_replies import is_a_grant


class StaleCredentials(Fault):
    """The credential presented at step `at` gets 401 from then on; any other goes through.

    With `ttl`, [every credential expires](clock.md#credentials-that-expire), and token replies say when."""

    sort_order = 3
    happens_once = True

    kind: Literal["stale_credentials"] = "stale_credentials"
    ttl: Annotated[Duration | None, Harsher.WHEN_LESS] = None
    """How long each credential lives, from its issue or else its first use. Shorter is harsher."""

    @field_validator("ttl")
    @classmethod
    def _can_be_announced(cls, ttl: float | None) -> float | None:
        if ttl is not None and ttl < 1:
            raise ValueError("a token reply gives a lifetime in whole seconds\nMake `ttl` 1s or more.")
        return ttl

    @property
    def chosen_steps(self) -> list[str]:
        return [*super().chosen_steps, *(["ttl"] if self.ttl else [])]

    @property
    def is_bounded(self) -> bool:
        return super().is_bounded and not self.ttl

    @property
    def earliest(self) -> float:
        return max(self.after, self.ttl or 0)

    def strike(self, call: Call, context: FaultContext) -> Respond | Avoided | None:
        # What gets a new token is a lasting secret, such as a client's.
        if call.credential is None or (self.match is None and asks_for_access(call.request)):
            return None
        presented = frozenset(identity_of(call.credential, call.request))
        if self.ttl:
            return self._by_age(presented, self.ttl, call, context)
        dead = context.memory.setdefault("dead", presented)
        if not dead <= presented:
            if dead & presented:
                context.memory["partly_changed"] = True
            return None
        return _refusal("the credential has expired", call, context)

    def issued(self, token: str, path: str | None, elapsed: float, memory: dict[str, Any]) -> None:
        """A token's life begins. `path` is where it was asked for, if that was on this fault's service."""
        memory.setdefault("born", {})[frozenset([token])] = elapsed
        memory.setdefault("issuers", set()).add(path)
        memory.setdefault("tokens", set()).add(token)

    def _by_age(
        self, presented: frozenset[str], ttl: float, call: Call, context: FaultContext
    ) -> Respond | Avoided | None:
        memory, now, path = context.memory, context.elapsed, call.request.path
        born, issuers = memory.setdefault("born", {}), memory.setdefault("issuers", set())
        if path in issuers or is_a_grant(call.request):  # What gets a new token is a lasting secret.
            return None
        born.setdefault(presented, now)
        expiry = memory.setdefault("first_expiry", {})
        expiry.setdefault(path, born[presented] + ttl)
        if now >= born[presented] + ttl:
            memory["is_met"] = True
            return _refusal(f"the credential is older than {exact_duration(ttl)}", call, context)
        if len(presented) > 1 and any(now >= born[other] + ttl for other in born if other & presented):
            memory["partly_changed"] = True
        if presented.isdisjoint(memory.get("tokens", ())):  # The agent may have had it all along.
            return None
        # The paths are in the order of their first use, and a login shows itself only by its reply.
        if "is_met" not in memory and now >= next(end for at, end in expiry.items() if at not in issuers):
            memory["is_met"] = True
            return Avoided("the first credential has expired, and the agent has been issued another")
        return None

    def doubt(self, memory: dict[str, Any]) -> str | None:
        if "partly_changed" not in memory:
            return None
        return (
            f"stale_credentials cannot tell whether the agent renewed its credential for {self.service}: "
            "only some of its cookies, or of the fields of its Authorization header, changed. "
            "Use http_error with status 401 instead, and test for the renewal in a check."
        )

    def unexercised_hint(self) -> str:
        if self.ttl:
            return (
                "once a credential's `ttl` had run out, no matching request came with it, "
                "or with a token that a declared service had issued"
            )
        if self.after:
            return super().unexercised_hint()
        return f"no request from matching step {self.at} on presented a credential"

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        if "ttl" in unsaid:
            return f"credentials that expire after {unsaid.pop('ttl')}"
        if "after" in unsaid:
            return f"a credential revoked without warning after {unsaid.pop('after')}"
        return "an expired credential"


def _refusal(detail: str, call: Call, context: FaultContext) -> Respond:
    return Respond(
        detail, call.dialect.error(call.request, ErrorSpec(401, "credential", nonce=context.nonce))
    )
