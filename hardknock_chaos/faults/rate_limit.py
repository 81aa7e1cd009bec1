"""Rate limits and spent quotas."""

import math
from dataclasses import replace
from email.utils import formatdate
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from hardknock_chaos.common.settings import Duration, Positive
from hardknock_chaos.common.units import counted
from hardknock_chaos.faults.base import HTTP_FORMS, FaultContext, Target, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Admit, Respond
from hardknock_chaos.faults.erring import ErringFault
from hardknock_chaos.faults.limits import Bucket, Limiter, estimated_tokens, parse_rate
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import ErrorSpec, Limit
from hardknock_chaos.protocols.messages import Headers


def _checked_rate(rate: str) -> str:
    parse_rate(rate)
    return rate


Rate = Annotated[str, AfterValidator(_checked_rate)]


class RateLimit(ErringFault):
    """Answers 429, by default with no Retry-After and no other hint.

    With `rate`, `concurrent` or `tokens`, it refuses only what goes over that limit, and at once, whatever
    `latency` the profile has. An agent that stays under the limit passes, and the report says that it did."""

    sort_order = 2
    forms = HTTP_FORMS | {"stdio"}

    kind: Literal["rate_limit"] = "rate_limit"
    retry_after: Duration | None = None
    """Send a Retry-After of this length, rounded up to whole seconds. Gemini has it in the body instead."""
    retry_after_as: Literal["seconds", "date"] = "seconds"
    """With `date`, the header is an HTTP date by the trial's clock, and nothing else gives the wait."""
    permanent: bool = False
    """A spent quota, in the provider's words for one."""
    rate: Rate | None = None
    """A limit on requests, such as `10/1m`: a bucket that starts full and refills evenly."""
    concurrent: Annotated[Positive | None, Harsher.WHEN_LESS] = None
    """A limit on requests in flight. Fewer is harsher."""
    min_in_flight: Duration = 0.3
    """With `concurrent`, a quicker reply is held until then. Instant replies would never overlap."""
    tokens: Rate | None = None
    """A limit on a model's tokens, such as `30000/1m`. A prompt is taken as 4 bytes a token until its reply
    reports the input and output. One that exceeds the whole limit is refused for good."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        limit = next((key for key in ("rate", "concurrent", "tokens") if getattr(self, key)), None)
        if self.permanent and limit:
            raise ValueError(f"a spent quota refuses every request\nRemove `permanent` or `{limit}`.")
        if self.retry_after_as == "date" and self.retry_after is None:
            raise ValueError("`retry_after_as: date` needs a wait\nAdd one, like `retry_after: 3s`.")
        if "min_in_flight" in self.model_fields_set and not self.concurrent:
            raise ValueError("`min_in_flight` is for a limit on requests in flight\nAdd `concurrent`.")
        return self

    def objection(self, target: Target) -> str | None:
        if self.tokens and (target.form == "stdio" or target.protocol in ("mcp", "http")):
            return "only a model uses tokens"
        if self.retry_after_as == "date" and target.form == "stdio":
            return "stdio has no headers, so it cannot carry a date"
        return super().objection(target)

    @property
    def calls_for_waiting(self) -> bool:
        return not self.permanent

    def forced_wait(self, steps: int) -> float:
        held = steps * self.min_in_flight if self.concurrent and not self.is_off else 0
        return super().forced_wait(steps) + held

    def strike(self, call: Call, context: FaultContext) -> Respond | Admit | None:
        if not (self.rate or self.concurrent or self.tokens):
            return self._refusal(call, context)
        tokens = estimated_tokens(call.request) if self.tokens and call.info.generates else 0
        if not (self.rate or self.concurrent or tokens):
            return None
        if "limiter" not in context.memory:
            buckets = (Bucket(rate) if rate else None for rate in (self.rate, self.tokens))
            context.memory["limiter"] = Limiter(self.concurrent, *buckets)
        limiter: Limiter = context.memory["limiter"]
        if limiter.tokens and tokens > limiter.tokens.capacity:
            return self._too_large(call, context, limiter.tokens.capacity, tokens)
        if limit := limiter.exceeded_by(tokens, context.elapsed):
            return replace(self._refusal(call, context, limit), at_once=True)
        limiter.admit(tokens)
        at_least = self.min_in_flight if self.concurrent else 0
        return Admit("under the limit", limiter.release, partial(limiter.settle, tokens), at_least)

    def _refusal(self, call: Call, context: FaultContext, limit: Limit = "requests") -> Respond:
        seconds = None if self.retry_after is None else math.ceil(self.retry_after)
        hint = "no Retry-After" if seconds is None else f"Retry-After: {seconds}"
        headers: Headers = ()
        if seconds is not None and self.retry_after_as == "date":
            until = formatdate(math.ceil(context.date + seconds), usegmt=True)
            headers = (("date", formatdate(context.date, usegmt=True)), ("retry-after", until))
            seconds, hint = None, f"Retry-After: {until}"
        elif seconds is not None and call.dialect.sends_retry_after(call.request):
            headers = (("retry-after", str(seconds)),)
        cause: Literal["quota", "rate"] = "quota" if self.permanent else "rate"
        spec = ErrorSpec(429, cause, seconds, context.nonce, self.message, self.code, limit)
        over = {"concurrency": f"{self.concurrent} already in flight, ", "tokens": "too many tokens, "}
        detail = "429, quota spent" if self.permanent else f"429, {over.get(limit, '')}{hint}"
        return Respond(detail, call.dialect.error(call.request, spec).with_headers(headers), self.permanent)

    def _too_large(self, call: Call, context: FaultContext, limit: int, tokens: int) -> Respond:
        said = f"Request too large for the rate limit on tokens: Limit {limit}, Requested {tokens}."
        spec = ErrorSpec(429, "rate", None, context.nonce, self.message or said, self.code, "tokens")
        detail = f"429, a prompt of about {tokens} tokens exceeds the whole limit"
        response = call.dialect.error(call.request, spec)
        return Respond(detail, response, permanent=True, code="context_length", at_once=True)

    def unexercised_hint(self) -> str:
        if self.tokens and self.at == 1 and not (self.after or self.match):
            return "no request asked a model for a reply"
        return super().unexercised_hint()

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        if unsaid.pop("permanent", False):
            return "a spent quota"
        limits = []
        if "concurrent" in unsaid:
            limits.append(f"{counted(unsaid.pop('concurrent'), 'request')} in flight")
        for key, noun in (("rate", "request"), ("tokens", "token")):
            if key in unsaid:
                amount, _, period = (part.strip() for part in unsaid.pop(key).partition("/"))
                limits.append(f"{counted(amount, noun)} per {period}")
        return f"a limit of {' and '.join(limits)}" if limits else "429s"

    @staticmethod
    def status_of(settings: Unsaid) -> int | None:
        return None if settings.get("permanent") else 429
