"""`scan --live`: lets the real models answer what the recording cannot, up to a cost."""

from contextlib import suppress
from typing import TYPE_CHECKING

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.prices import LiveModels, Price, price_of
from hardknock_chaos.history import History

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_LEAST_OUTPUT_TOKENS = 4096


def going_live(campaign: Campaign, history: History, cost: float) -> Campaign:
    """The campaign in which a generation that follows a fault may reach its model, and nothing else may.

    `history` is that of a trial with no fault, which names the models. `cost` is in US dollars."""
    replies = [(each.request, each.reply) for each in history.exchanges() if each.reply]
    prices, windows = {}, {}
    for request, reply in replies:
        if not request.model or request.model in prices or price_of(campaign.prices, request.model):
            continue
        url = campaign.services[request.service].resolved_address()
        if listed := _listed(reply.model or request.model, url) or _listed(request.model, url):
            prices[request.model] = Price(input=float(listed.input_price), output=float(listed.output_price))
            if listed.model.context_window:
                windows[request.model] = listed.model.context_window
    longest = max((reply.output_tokens or 0 for _, reply in replies), default=0)
    live = LiveModels(
        cost=cost, output_tokens=max(_LEAST_OUTPUT_TOKENS, 2 * longest), context_windows=windows
    )
    return campaign.model_copy(update={"live": live, "prices": prices | campaign.prices})


def _listed(model: str, url: str) -> "PriceCalculation | None":
    """The list price of a million tokens each way, which is at the dearest tier. The list is offline."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=10**6, output_tokens=10**6)
    for provider in (url, None):
        with suppress(LookupError):
            return calc_price(usage, model, provider_api_url=provider)
    return None
