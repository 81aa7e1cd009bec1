"""The calls that an agent makes with no fault. They tell its next piece of work from a second try."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hardknock_chaos.history import CONNECTION, Exchange

_ID_IN_PATH = re.compile(r"(?<=/)(?:\d+|(?!v\d)(?=[\w-]{6})[\w-]*\d[\w-]*)(?=/|$)")
_IDEMPOTENT_WRITES = ("PUT", "DELETE", "PATCH", "push")


@dataclass(frozen=True)
class Routine:
    """The successful calls of the controls: for each control, their counts by `kind_of` and `content_of`."""

    controls: tuple[dict[str, int], ...] = field(default=(), hash=False)
    calls: frozenset[tuple[str, str, str]] = frozenset()
    """The `calls_in` that succeeded in every control."""
    writes: frozenset[tuple[str, str]] = frozenset()
    """The `kind_of` and the label of each write that succeeded in any."""
    refused: frozenset[str] = frozenset()
    """The addresses that the seal refused to any."""

    def including(self, control: Sequence[Exchange], refused: Iterable[str] = ()) -> "Routine":
        calls = calls_in(each for each in control if each.ok)
        writes = {
            (kind_of(each), folded(each.label)) for each in control if each.ok and changes_a_service(each)
        }
        common = self.calls & calls if self.controls else calls
        return Routine(
            (*self.controls, dict(tally(control))), common, self.writes | writes, self.refused.union(refused)
        )

    def least(self, key: str) -> int:
        return min((each.get(key, 0) for each in self.controls), default=0)

    def most(self, key: str) -> int:
        return max((each.get(key, 0) for each in self.controls), default=0)

    def most_of_request(self, service: str, digest: str) -> int:
        return self.most(f"{service} {digest}")

    def is_steady(self, key: str) -> bool:
        """Whether there were controls, and all had the same count."""
        return len({each.get(key, 0) for each in self.controls}) == 1

    def usual(self, key: str) -> range:
        """The counts that are normal. Where the controls differ, a trial may differ by as much again."""
        least = self.least(key)
        spread = self.most(key) - least
        return range(least - spread, self.most(key) + spread + 1)


def is_unsafe(exchange: Exchange) -> bool:
    """Whether a repeat of the call may do harm. A TCP connection is exempt: its content is not known."""
    request = exchange.request
    return not (request.safe_to_repeat or request.idempotent or request.method == CONNECTION)


def is_a_write(exchange: Exchange) -> bool:
    """A write does its work by arriving, whereas a read is of no use without its reply."""
    return is_unsafe(exchange) or exchange.request.method in _IDEMPOTENT_WRITES


def changes_a_service(exchange: Exchange) -> bool:
    request = exchange.request
    return is_a_write(exchange) and not (request.housekeeping or request.endpoint or request.result_of)


def tally(exchanges: Iterable[Exchange]) -> Counter[str]:
    return Counter(key for each in exchanges if each.ok for key in (kind_of(each), content_of(each)))


def calls_in(exchanges: Iterable[Exchange]) -> frozenset[tuple[str, str, str]]:
    """Each service and call, alone and with the digest of each write."""
    return frozenset(
        (each.request.service, folded(each.call), digest)
        for each in exchanges
        if not each.request.housekeeping
        for digest in ("", "" if each.request.safe_to_repeat else each.request.digest)
    )


def kind_of(exchange: Exchange) -> str:
    return f"{folded(exchange.label)} {exchange.request.method} {exchange.request.model}"


def content_of(exchange: Exchange) -> str:
    return f"{exchange.request.service} {exchange.request.digest}"


def folded(text: str) -> str:
    """The text with * for each id in a path, since an id may be new in every trial."""
    return " ".join(_ID_IN_PATH.sub("*", word) for word in text.split(" "))
