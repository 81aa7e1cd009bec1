"""Passes a generation that is in no recording to the real model, within a cost that all trials share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hardknock_chaos.campaign.model.prices import LiveModels, Price, price_of
from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Sink
from hardknock_chaos.history import Billed, Noted
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.models.bounds import most_prompt_tokens, only_generates, with_a_maximum
from hardknock_chaos.protocols.models.usage import most_output

CEILING = Price(input=30, output=180)
"""What a model with no known price is taken to cost."""
_LARGEST_WINDOW = 2_000_000


@dataclass
class Spending:
    """What a run's live generations have cost, with the most that those under way may yet cost."""

    amount: float = 0.0


@dataclass
class LiveGenerations:
    """One trial's way to the real models. A call goes only if the most that it can cost is still there."""

    terms: LiveModels
    prices: Mapping[str, Price]
    spending: Spending
    recorder: Recorder
    was_used: bool = False

    async def __call__(self, onward: Backend, call: Call, sink: Sink) -> bool:
        """Have the model answer. Returns False, with a note for the summary, if it may not."""
        request = with_a_maximum(call, self.terms.output_tokens)
        model, output = call.info.model or "", most_output(request)
        if not (only_generates(call) and output):
            return self._decline("has hosted tools or paid extras, or no maximum of tokens can be set")
        price = price_of(self.prices, model) or CEILING
        prompt = most_prompt_tokens(request) or self.terms.context_windows.get(model, _LARGEST_WINDOW)
        most = _cost(
            price, Billed(service="", input_tokens=prompt, cache_write_1h_tokens=prompt, output_tokens=output)
        )
        if self.spending.amount + most > self.terms.cost:
            unknown = f", since {model or 'its model'} has no known price" if price is CEILING else ""
            return self._decline(f"might have taken the cost past ${self.terms.cost:g}{unknown}")
        self.spending.amount += most
        self.was_used = True
        watch, events = _Refusals(sink), self.recorder.history.events
        before = len(events)
        try:
            await onward(replace(call, request=request), watch)
        finally:
            bills = [each for each in events[before:] if isinstance(each, Billed) and each.request == call.id]
            is_exact = bills and not any(each.estimated or each.unseen for each in bills)
            if is_exact or watch.was_refused:
                self.spending.amount += sum(_cost(price, each) for each in bills) - most
            if is_exact and request is not call.request and bills[0].output_tokens >= output:
                text = f"A live reply was cut at {output} tokens, the maximum that `--live` had to set."
                self.recorder.add(Noted(text=text, spoils="inconclusive", code="needs_live_model"))
        return True

    def _decline(self, why: str) -> bool:
        text = f"`--live` kept a request from the model: it {why}. Such trials stay unknown."
        self.recorder.add(Noted(text=text, warns=True, code="not_sent_live"))
        return False


def _cost(price: Price, bill: Billed) -> float:
    return price.of_tokens(bill) + (price.per_call or 0)


class _Refusals(Relay):
    """A sink that excuses the agent if the model refuses: part of the request is not its own doing."""

    was_refused = False

    async def start(self, head: Head) -> None:
        if head.status >= 400:
            self.was_refused = head.status < 500  # After a 5xx, the work may have been done.
            self.blame_service(
                f"The live model answered {head.status} to a conversation that began as a replay."
            )
        await self.onward.start(head)
