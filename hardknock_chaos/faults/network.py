"""Faults of a TCP connection."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import model_validator

from hardknock_chaos.common.settings import Count, Duration, Positive
from hardknock_chaos.common.units import exact_duration
from hardknock_chaos.faults.base import Fault, FaultContext, Unsaid
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.effects import Effect
from hardknock_chaos.protocols.call import Call

Direction = Literal["downstream", "upstream"]

_ATTRIBUTES = {
    "latency": ("latency", "jitter"),
    "bandwidth": ("rate",),
    "slow_close": ("delay",),
    "timeout": ("timeout",),
    "reset_peer": ("timeout",),
    "slicer": ("average_size", "size_variation", "delay"),
    "limit_data": ("bytes",),
}
"""The attributes of each toxic. The first is required, unless it is `timeout`."""


@dataclass(frozen=True)
class Toxic(Effect):
    """Put a toxic on one direction of a connection."""

    type: str
    stream: Direction
    attributes: dict[str, int]
    """In Toxiproxy's own units."""

    @property
    def breaks(self) -> bool:
        return self.type in ("timeout", "reset_peer", "limit_data")


class Network(Fault):
    """A Toxiproxy toxic on a TCP service. A step is a connection, so `at`, `times` and `probability` count
    connections; `after` and `duration` also apply to one that is already open."""

    sort_order = 12
    forms = frozenset({"tcp"})

    kind: Literal["network"] = "network"
    toxic: Literal["latency", "bandwidth", "slow_close", "timeout", "reset_peer", "slicer", "limit_data"]
    """Which toxic. It takes only its own attributes."""
    stream: Direction = "downstream"
    """What the service sends, or with `upstream` what it is sent."""
    latency: Annotated[Duration | None, Harsher.WHEN_MORE] = None
    """For `latency`: how long data is held."""
    jitter: Annotated[Duration | None, Harsher.WHEN_MORE] = None
    """For `latency`: the most that is added to each delay or taken from it."""
    rate: Annotated[Positive | None, Harsher.WHEN_LESS] = None
    """For `bandwidth`: kilobytes a second."""
    delay: Annotated[Duration | None, Harsher.WHEN_MORE] = None
    """For `slow_close`: how long a close is held. For `slicer`: the pause after each slice."""
    timeout: Duration | None = None
    """For `timeout`: data is dropped, and this much later the connection closes; by default never.
    For `reset_peer`: the wait before the reset; by default none."""
    average_size: Positive | None = None
    """For `slicer`: bytes in a slice."""
    size_variation: Count | None = None
    """For `slicer`: how far a slice may differ from `average_size`."""
    bytes: Count | None = None
    """For `limit_data`: the connection closes after this many."""

    @model_validator(mode="after")
    def _fits_its_toxic(self) -> Self:
        own = _ATTRIBUTES[self.toxic]
        for key in (key for keys in _ATTRIBUTES.values() for key in keys):
            if key not in own and getattr(self, key) is not None:
                raise ValueError(f"the toxic {self.toxic} has no '{key}'\nIt takes: {', '.join(own)}.")
        if own[0] != "timeout" and getattr(self, own[0]) is None:
            raise ValueError(f"the toxic {self.toxic} needs '{own[0]}'\nAdd it.")
        if self.average_size and (self.size_variation or 0) >= self.average_size:
            raise ValueError(
                "slices cannot vary by their whole size\nKeep size_variation under average_size."
            )
        if self.match is not None:
            raise ValueError("a connection has nothing to `match`\nChoose connections with `at` and `times`.")
        if self.per == "step":
            raise ValueError("every connection is a step of its own\nRemove `per`.")
        return self

    @property
    def is_off(self) -> bool:
        only_waits = self.toxic in ("latency", "slow_close")
        return super().is_off or (only_waits and not (self.latency or self.jitter or self.delay))

    @property
    def can_strike_each_step(self) -> bool:
        return False  # a retry is a new connection, and so a new step

    def touches(self, size: int) -> bool:
        """Whether the toxic acts on a piece of this size. The end of the stream has size 0."""
        if self.toxic == "slow_close":
            return size == 0
        if self.average_size and not self.delay:
            return size > self.average_size + (self.size_variation or 0)
        return size > 0

    def strike(self, call: Call, context: FaultContext) -> Toxic:
        attributes, words = {}, [f"{self.toxic} toxic {self.stream}"]
        for key in _ATTRIBUTES[self.toxic]:
            attributes[key] = value = getattr(self, key) or 0
            if value and key in ("latency", "jitter", "delay", "timeout"):
                attributes[key] = max(1, round(value * (1e6 if self.toxic == "slicer" else 1e3)))
                words.append(f"{key} {exact_duration(value)}")
            elif value:
                words.append(f"{key} {value}")
            else:
                attributes[key] = 0
        if self.average_size:  # two ladders may cross, and Toxiproxy would slice out of bounds
            attributes["size_variation"] = min(attributes["size_variation"], self.average_size - 1)
        return Toxic(", ".join(words), self.toxic, self.stream, attributes)

    def unexercised_hint(self) -> str:
        what = {
            "slow_close": "was closed first by the " + ("agent" if self.stream == "upstream" else "service"),
            "limit_data": f"carried {self.bytes} bytes {self.stream}",
            "slicer": f"carried enough to slice {self.stream}",
        }.get(self.toxic, f"carried data {self.stream}")
        since = f" from number {self.at} on" if self.at > 1 else ""
        return f"no connection{since} {what}" + (f" after {exact_duration(self.after)}" if self.after else "")

    @staticmethod
    def in_words(unsaid: Unsaid) -> str:
        toxic = str(unsaid.pop("toxic", "trouble"))
        words = {
            "latency": "network latency",
            "bandwidth": "limited bandwidth",
            "slow_close": "connections slow to close",
            "timeout": "connections going silent",
            "reset_peer": "connections reset",
            "slicer": "data sliced into small packets",
            "limit_data": "connections closed at a data limit",
        }.get(toxic, f"network {toxic.replace('_', ' ')}")
        if toxic == "latency" and "latency" in unsaid:
            words += f" of {unsaid.pop('latency')}"
        stream = unsaid.pop("stream", "")
        return words + {"upstream": " toward the service", "downstream": " toward the agent"}.get(stream, "")
