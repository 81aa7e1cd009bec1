"""The limits that `rate_limit` enforces: requests in flight, and buckets of requests or tokens."""

import re
from dataclasses import dataclass, field

from hardknock_chaos.common.units import parse_duration
from hardknock_chaos.protocols.dialect import Limit, ReplyInfo
from hardknock_chaos.protocols.messages import Request

_BYTES_PER_TOKEN = 4
_TOKENS_PER_FILE = 1000
# A provider counts an image or a document by what it shows, and not by the length of its encoding.
_ENCODED_FILE = re.compile(rb'(?:;base64,|"(?:data|bytes|file_data)":\s*")[\w+/\\=-]{4000,}')


def parse_rate(rate: str) -> tuple[int, float]:
    """The amount and the seconds of a text such as `10/1m`."""
    count, _, period = (part.strip() for part in rate.partition("/"))
    try:
        amount, seconds = int(count), parse_duration(f"1{period}" if period.isalpha() else period)
    except ValueError:
        amount, seconds = 0, 0
    if not 1 <= amount < 2**53 or seconds <= 0:
        raise ValueError(f"'{rate}' is not a rate\nWrite an amount per duration, like 10/1m.")
    return amount, seconds


def estimated_tokens(request: Request) -> int:
    text, files = _ENCODED_FILE.subn(b"", request.body)
    return len(text) // _BYTES_PER_TOKEN + 1 + files * _TOKENS_PER_FILE


class Bucket:
    """An allowance that starts full, and refills evenly. A costly reply may overdraw it."""

    def __init__(self, rate: str) -> None:
        self.capacity, self._period = parse_rate(rate)
        self.level = float(self.capacity)
        self._filled_at = 0.0

    def refill(self, now: float) -> None:
        self.level = min(self.capacity, self.level + (now - self._filled_at) * self.capacity / self._period)
        self._filled_at = now


@dataclass
class Limiter:
    """One trial's use of a fault's limits. A refused request uses none of them."""

    concurrent: int | None
    requests: Bucket | None
    tokens: Bucket | None
    in_flight: int = field(default=0, init=False)

    def exceeded_by(self, tokens: int, now: float) -> Limit | None:
        """The limit that a request of so many tokens would go over."""
        for bucket in filter(None, (self.requests, self.tokens)):
            bucket.refill(now)
        if self.tokens and tokens and self.tokens.level < tokens:
            return "tokens"
        if self.requests and self.requests.level < 1:
            return "requests"
        return "concurrency" if self.concurrent and self.in_flight >= self.concurrent else None

    def admit(self, tokens: int) -> None:
        self.in_flight += 1
        if self.requests:
            self.requests.level -= 1
        if self.tokens:
            self.tokens.level -= tokens

    def release(self) -> None:
        self.in_flight -= 1

    def settle(self, estimate: int, reply: ReplyInfo | None, now: float) -> None:
        """The tokens that a reply reports replace the estimate. A request that was refused has used none."""
        if self.tokens and estimate:
            used = 0 if reply is None else (reply.input_tokens or estimate) + (reply.output_tokens or 0)
            self.tokens.refill(now)
            self.tokens.level = min(self.tokens.capacity, self.tokens.level + estimate - used)
