"""Rate limits and spent quotas."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from hardknock_chaos.common.settings import Duration
from hardknock_chaos.common.units import parse_duration
from hardknock_chaos.faults.base import HTTP_FORMS, Fault, FaultContext, Unsaid
from hardknock_chaos.faults.effects import Respond
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec


def _parse_rate(rate: str) -> tuple[int, float]:
    count, _, period = (part.strip() for part in rate.partition("/"))
    try:
        requests, seconds = int(count), parse_duration(f"1{period}" if period.isalpha() else period)
    except ValueError:
        requests, seconds = 0, 0
    if requests < 1 or seconds <= 0:
        raise ValueError(f"'{rate}' is not a rate\nWrite requests per duration, like 10/1m.")
    return requests, seconds


def _checked_rate(rate: str) -> str:
    _parse_rate(rate)
    return rate


class RateLimit(Fault):
    """Answers 429, by default with no Retry-After and no other hint."""

    sort_order = 2
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["rate_limit"] = "rate_limit"
    retry_after: Duration | None = None
    """Send a Retry-After of this length, rounded up to whole seconds. Gemini has it in the body instead."""
    permanent: bool = False
    """A spent quota, in the provider's words for one."""
    rate: Annotated[str, AfterValidator(_checked_rate)] | None = None
    """A token bucket such as `10/1m`: only requests over that rate are refused."""

    @model_validator(mode="after")
    def _quota_has_no_rate(self) -> Self:
        if self.permanent and self.rate:
            raise ValueError("a spent quota does not refill at a rate\nRemove `permanent` or `rate`.")
        return self

    @property
    def calls_for_waiting(self) -> bool:
        return not self.permanent

    def strike(self, call: Call, context: FaultContext) -> Respond | None:
        if self.rate and _take_token(self.rate, context):
            return None
        wait = None if self.retry_after is None else math.ceil(self.retry_after)
        spec = ErrorSpec(429, "quota" if self.permanent else "rate", wait, context.nonce)
        response = call.dialect.error(call.request, spec)
        if wait is not None and call.dialect.sends_retry_after(call.request):
            response = response.with_headers((("retry-after", str(wait)),))
        hint = "no Retry-After" if wait is None else f"Retry-After: {wait}"
        return Respond("429, quota spent" if self.permanent else f"429, {hint}", response, self.permanent)

    def unexercised_hint(self) -> str:
        return f"the agent stayed under {self.rate}" if self.rate else super().unexercised_hint()

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        return "a spent quota" if unsaid.pop("permanent", False) else "429s"

    @staticmethod
    def status_of(settings: Unsaid) -> int | None:
        return None if settings.get("permanent") else 429


def _take_token(rate: str, context: FaultContext) -> bool:
    capacity, period = _parse_rate(rate)
    tokens, since = context.memory.get("bucket", (capacity, context.elapsed))
    tokens = min(capacity, tokens + (context.elapsed - since) * capacity / period)
    allowed: bool = tokens >= 1
    context.memory["bucket"] = (tokens - allowed, context.elapsed)
    return allowed
