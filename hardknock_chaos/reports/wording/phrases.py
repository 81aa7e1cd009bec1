"""Bits of text that every kind of report uses, and the tone of each outcome."""

from typing import Literal

from hardknock_chaos.common.units import rough_duration

Tone = Literal["bad", "unknown", "plain", "good"]

SHORT_HASH = 10
# The gravest first.
_TONES: dict[Tone, tuple[str, ...]] = {
    "bad": ("fail", "broke", "missed", "contradicted", "regressed", "worse", "harmful"),
    "unknown": (
        "unknown",
        "undecided",
        "inconclusive",
        "error",
        "degraded",
        "stopped",
        "interrupted",
        "left out",
    ),
    "plain": ("mapped", "untried"),
    "good": ("pass", "held", "holds", "met", "supported", "steady", "better", "no worse", "complete"),
}


def tone_of(outcome: str) -> Tone:
    return next((tone for tone, outcomes in _TONES.items() if outcome in outcomes), "plain")


def gravity(outcome: str) -> int:
    """A sort key that puts bad news first."""
    return list(_TONES).index(tone_of(outcome))


def duration(milliseconds: float | None) -> str:
    return "-" if milliseconds is None else rough_duration(milliseconds / 1000)


def show_command(id: str) -> str:
    return f"hardknock-chaos show {id}"


def replay_command(id: str) -> str:
    return f"hardknock-chaos replay {id}"


def compare_command(first: str, second: str) -> str:
    return f"hardknock-chaos compare {first} {second}"


def money(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:,.2f}"


def spending(input_tokens: int | None, output_tokens: int | None, cost: float | None) -> str:
    tokens = (
        "tokens unknown" if input_tokens is None else f"{input_tokens:,} tokens in, {output_tokens:,} out"
    )
    return f"{tokens}, cost {money(cost)}"
