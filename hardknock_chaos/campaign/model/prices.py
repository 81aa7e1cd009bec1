"""What model calls cost."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from hardknock_chaos.campaign.model.fields import Money
from hardknock_chaos.common.settings import Settings
from hardknock_chaos.history import Billed


class Price(Settings):
    """What a million tokens of one model cost."""

    input: Money
    """For the prompt."""
    cached_input: Money | None = None
    """For the part of the prompt that was cached; by default as much as `input`."""
    output: Money
    """For the reply."""


def cost_of(bill: Billed, prices: Mapping[str, Price]) -> float | None:
    """At the price of the model that answered or else of the one asked for. A name goes before a glob."""
    models = [model for model in (bill.answered, bill.asked) if model]
    named = [prices[model] for model in models if model in prices]
    globbed = [price for model in models for glob, price in prices.items() if fnmatchcase(model, glob)]
    if not (found := named or globbed):
        return None
    price, cached = found[0], min(bill.cached_input_tokens, bill.input_tokens)
    for_cached = cached * (price.input if price.cached_input is None else price.cached_input)
    return ((bill.input_tokens - cached) * price.input + for_cached + bill.output_tokens * price.output) / 1e6
