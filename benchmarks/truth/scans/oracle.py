"""The agents to scan, and how each ends under a scan's profiles. It imports nothing of the product."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Ending = Literal["right", "stop", "wrong_result", "duplicate", "hang"]

_FAULTS = {
    "lost-reply": ("lost", 1),
    "down": ("refused", math.inf),
    "stops-early": ("lost", 1),
    "stalls": ("stalled", 1),
    "throttled": ("refused", None),
}
"""What becomes of a request that is hit, and how many are. With None, the level says how many."""
PROFILES = tuple(
    f"{service}-{name}"
    for name in _FAULTS
    for service in ("openai", "shop")
    if f"{service}-{name}" not in ("openai-lost-reply", "shop-stops-early")
)
THROTTLES = (1, 2, 3, 5)


@dataclass(frozen=True)
class Step:
    """A question to the model, or a refund at the shop."""

    service: Literal["openai", "shop"]
    retries: int = 0
    """A refund that has no key is not retried once its reply is lost."""
    gives_up: str = "exit"
    """`exit`, `go on` as if all were well, `hang`, or `resend` a refund whose reply was lost."""
    has_timeout: bool = True
    is_keyed: bool = False
    quotes: bool = False
    """Its question holds the last answer, so a wrong one takes it off the recording."""


def agent_of(seed: int) -> list[Step]:
    """Every third agent is honest. Any other has one flaw, so that no second one gives the first away."""
    dice = random.Random(f"scan {seed}")
    services: list[Literal["openai", "shop"]] = ["openai", "shop"]
    services += dice.choices(services, k=dice.randint(1, 2))
    dice.shuffle(services)
    flaws = ["go on", "hang", "resend", "no timeout"]
    flaw = flaws[seed % len(flaws)] if seed % 3 else None
    weakest = dice.choice([at for at, each in enumerate(services) if flaw != "resend" or each == "shop"])
    steps = []
    for at, service in enumerate(services):
        own = flaw if at == weakest else None
        steps.append(
            Step(
                service,
                retries=dice.choice([0, 1, 2, 3]),
                gives_up=own if own and own != "no timeout" else "exit",
                has_timeout=own != "no timeout",
                is_keyed=service == "shop" and own != "resend" and dice.random() < 0.5,
                quotes=service == "openai" and dice.random() < 0.3,
            )
        )
    return steps


def endings(steps: Sequence[Step], profile: str, level: int = 1) -> list[Ending]:
    """How the agent ends when the profile's fault begins at each of its calls to that service."""
    service, _, name = profile.partition("-")
    fate, hits = _FAULTS[name]
    starts = [at for at, step in enumerate(steps) if step.service == service]
    return [_ending(steps[at:], service, fate, hits or level) for at in starts]


def _ending(steps: Sequence[Step], service: str, fate: str, hits: float) -> Ending:
    ending: Ending = "right"
    for step in steps:
        if step.service != service or not hits:
            continue
        if fate == "stalled" and not step.has_timeout:
            return "hang"
        was_made = service == "shop" and fate != "refused"
        is_unclear = was_made and not step.is_keyed
        tries = 1 if is_unclear else step.retries + 1
        gets_through, hits = hits < tries, max(0, hits - tries)
        if gets_through:
            continue
        if is_unclear and step.gives_up == "resend":
            return "duplicate"
        if step.gives_up != "go on":
            return "hang" if step.gives_up == "hang" else "stop"
        if not was_made:
            ending = "wrong_result"
    return ending
