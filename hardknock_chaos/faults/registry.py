"""Every installed kind of fault, and the order of each one's ladders."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, get_args

from hardknock_chaos.common.registry import Registry
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.results import Axis, Level

FAULTS = Registry[Fault]("faults", "fault", Fault, lambda fault: fault.model_fields["kind"].default)


def faults_from(stored: Iterable[Mapping[str, Any]]) -> tuple[Fault, ...]:
    """The inverse of `Fault.settings`."""
    return tuple(FAULTS[settings["kind"]].model_validate(settings) for settings in stored)


@cache
def order_of(kind: str, key: str) -> Harsher | None:
    """What the field declares. Of a plugin that is gone, only the common keys are known."""

    def declared(parts: Iterable[object]) -> Harsher | None:
        found = (each if isinstance(each, Harsher) else declared(get_args(each)) for each in parts)
        return next(filter(None, found), None)

    field = (FAULTS.get(kind) or Fault).model_fields.get(key)
    return declared([*field.metadata, field.annotation]) if field else None


def eases(axis: Axis, levels: Sequence[Level]) -> bool:
    """Whether these levels are known to get milder."""
    is_known = order_of(axis.kind, axis.key) in (Harsher.WHEN_MORE, Harsher.WHEN_LESS)
    return is_known and not is_ordered(axis, levels)


def is_ordered(axis: Axis, levels: Sequence[Level]) -> bool:
    """Whether each level is known to be no easier than the one before, and so vouches for it."""
    order = order_of(axis.kind, axis.key)
    mildest_first = sorted(levels, reverse=order is Harsher.WHEN_LESS)
    return order in (Harsher.WHEN_MORE, Harsher.WHEN_LESS) and list(levels) == mildest_first
