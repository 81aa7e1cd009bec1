"""What models cost."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Self

from pydantic import model_validator

from hardknock_chaos.campaign.model.fields import Money
from hardknock_chaos.common.settings import Settings
from hardknock_chaos.history import Billed

# What Anthropic, Bedrock and OpenAI charge for a write to the cache, as a multiple of the input's price.
_CACHE_WRITE, _CACHE_WRITE_1H = 1.25, 2


class Price(Settings):
    """What one model costs: a million of its tokens, or a call."""

    input: Money = 0.0
    """For the prompt."""
    cached_input: Money | None = None
    """For the part of the prompt that was cached; by default as much as `input`."""
    cache_write: Money | None = None
    """For the part that was written to the cache; by default 1.25 times `input`."""
    cache_write_1h: Money | None = None
    """For the part that was written to the cache for an hour; by default twice `input`."""
    output: Money = 0.0
    """For the reply."""
    per_call: Money | None = None
    """For each call, beside its tokens. A call whose reply states no usage is taken to cost just this."""
    per_hosted_call: Money | None = None
    """For each search or other tool call that the provider runs and charges for."""

    @model_validator(mode="after")
    def _covers_a_call(self) -> Self:
        missing = [key for key in ("input", "output") if key not in self.model_fields_set]
        if missing and (self.per_call is None or len(missing) == 1):
            raise ValueError(
                f"`{missing[0]}` is missing\nGive `input` and `output` for a million tokens, or `per_call`."
            )
        return self

    def of_tokens(self, bill: Billed) -> float:
        left, cost = bill.input_tokens, bill.output_tokens * self.output
        for tokens, price, default in (
            (bill.cached_input_tokens, self.cached_input, 1),
            (bill.cache_write_1h_tokens, self.cache_write_1h, _CACHE_WRITE_1H),
            (max(0, bill.cache_write_tokens - bill.cache_write_1h_tokens), self.cache_write, _CACHE_WRITE),
        ):
            tokens = min(tokens, left)
            left, cost = left - tokens, cost + tokens * (default * self.input if price is None else price)
        return (cost + left * self.input) / 1e6


class LiveModels(Settings):
    """How far a scan lets the real models answer what its recording cannot."""

    cost: Money
    """What all their replies together may cost, in US dollars."""
    output_tokens: int
    """The maximum that is put into a request that has none."""
    context_windows: dict[str, int]
    """By model, the most tokens in a prompt, where that is known."""


def price_of(prices: Mapping[str, Price], *names: str | None) -> Price | None:
    """The price of the first of these that has one. A name beats a glob."""
    given = [name for name in names if name]
    named = [prices[name] for name in given if name in prices]
    globbed = [price for name in given for glob, price in prices.items() if fnmatchcase(name, glob)]
    return next(iter(named or globbed), None)


def priced(bill: Billed, prices: Mapping[str, Price]) -> Billed:
    """The bill with its cost, at the price of the model that answered, or else the one asked for.

    For a call that is no generation, a price under its path comes first."""
    by_path = {key: price for key, price in prices.items() if key.startswith("/")}
    price = price_of(by_path, bill.path) or price_of(prices, bill.answered, bill.asked)
    if not price:
        return bill
    is_free = price.input == price.output == 0
    if price.per_call is not None or is_free:
        bill = replace(bill, unseen=None)
    if bill.hosted_calls and price.per_hosted_call is None and not is_free:
        bill = replace(
            bill, unseen=f"the provider ran tools for {bill.asked or bill.answered} that have no price"
        )
    fees = (price.per_call or 0) + bill.hosted_calls * (price.per_hosted_call or 0)
    return replace(bill, cost=price.of_tokens(bill) + fees)
