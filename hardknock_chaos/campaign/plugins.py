"""The plugins that a campaign uses, each by a key such as `faults.my_fault`, and their pins."""

from collections.abc import Iterable, Iterator
from typing import Any

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.campaign.model.task_source import TASK_SOURCES
from hardknock_chaos.common.registry import Registry
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.history import History, Requested
from hardknock_chaos.protocols.recognise import PROTOCOLS
from hardknock_chaos.reflexes.registry import STRATEGIES
from hardknock_chaos.results import Treatment, Trial
from hardknock_chaos.results.pins import Pins

_GROUPS: dict[str, Registry[Any]] = {
    each.group: each for each in (FAULTS, STRATEGIES, PROTOCOLS, TASK_SOURCES)
}
NOT_INSTALLED = "not installed"


def named_by(campaign: Campaign) -> Iterator[str]:
    yield from (f"faults.{fault.kind}" for each in campaign.profiles.values() for fault in each.faults)
    yield from (f"protocols.{each.protocol}" for each in campaign.services.values() if each.protocol)
    if campaign.task_set:
        yield f"task_sets.{campaign.task_set.source.key}"


def within_reach_of(campaign: Campaign) -> Iterator[str]:
    """What a campaign names, and whatever its trials may come to use without naming it."""
    yield from named_by(campaign)
    if any((each.url or each.start) and not each.protocol for each in campaign.services.values()):
        yield from (f"protocols.{name}" for name in PROTOCOLS.usable)
    if campaign.verify_reflexes:
        yield from (f"reflexes.{name}" for name in STRATEGIES.usable)


def used_in(trial: Trial, history: History, treatment: Treatment | None) -> Iterator[str]:
    """A trial's faults, the strategy of the reflex under test, and the protocols that were recognised."""
    yield from (f"faults.{fault['kind']}" for fault in trial.faults)
    if treatment and treatment.strategy:
        yield f"reflexes.{treatment.strategy['algorithm']}"
    spoken = {request.protocol for request in history.of(Requested)}
    yield from (f"protocols.{name}" for name in PROTOCOLS if name in spoken)


def versions_of(keys: Iterable[str]) -> dict[str, str]:
    """The package and version behind each key, leaving out what is built in."""
    versions = {}
    for key in keys:
        group, _, name = key.partition(".")
        if package := _GROUPS[group].plugin(name) if name in _GROUPS.get(group, ()) else NOT_INSTALLED:
            versions[key] = package
    return versions


def pin_plugins(pins: Pins, keys: Iterable[str]) -> Pins:
    """New pins, with these plugins added. Those of a run that uses none get no key for them."""
    plugins = pins.get("plugins", {}) | versions_of(keys)
    return pins | ({"plugins": plugins} if plugins else {})


def passed_over() -> list[UsageError]:
    """What is wrong with the reflexes and protocols that a run would otherwise try by itself."""
    return [flaw for group in (STRATEGIES, PROTOCOLS) for name in group if (flaw := group.flaw(name))]
