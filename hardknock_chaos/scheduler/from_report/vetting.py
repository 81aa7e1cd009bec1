"""What a report may say of a fault or a reflex: numbers, choices, and which calls it is for.

Any other value may be a command, a path or an address, so the local campaign must have it too."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, get_origin

from pydantic import BaseModel

from hardknock_chaos.campaign.model.campaign import Campaign
from hardknock_chaos.errors import UsageError
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.registry import FAULTS, faults_from, order_of
from hardknock_chaos.reflexes.registry import STRATEGIES, strategy_of
from hardknock_chaos.trial.environment.secrets import redactor_for


def own_faults(stored: Sequence[Mapping[str, Any]], campaign: Campaign) -> tuple[Fault, ...]:
    """A report's faults with the campaign's own texts, whose secrets the report lacks."""
    with _parsing("fault"):
        faults = faults_from(stored)
    return tuple(_own(fault, campaign) for fault in faults)


def _own(fault: Fault, campaign: Campaign) -> Fault:
    keys = set(_texts(fault)) - set(Fault.model_fields)
    if is_plugin := FAULTS.plugin(fault.kind):  # Its numbers may be ports.
        keys |= {key for key in _set_keys(fault) - set(Fault.model_fields) if not order_of(fault.kind, key)}
    if not (keys or is_plugin):
        return fault
    redact, theirs = redactor_for(campaign).value, fault.model_dump(mode="json", include=keys)
    for twin in (each for profile in campaign.profiles.values() for each in profile.faults):
        ours = twin.model_dump(mode="json", include=keys)
        if twin.kind == fault.kind and theirs in (ours, redact(ours)):
            return fault.model_copy(update={key: getattr(twin, key) for key in keys})
    raise UsageError(
        f"{campaign.file} has no `{fault.kind}` fault{_with(keys)} of the report's",
        "A command or text is never taken from a report. Check out the report's commit. Or read the fault "
        "in its result.json and, if you trust it, add it to a profile.",
    )


def require_own_strategy(strategy: Mapping[str, Any], service: str | None, campaign: Campaign) -> None:
    """A built-in reflex takes its commands and addresses from its service. A plugin's might not."""
    if service is not None and service not in campaign.services:
        raise UsageError(f"{campaign.file} lacks the reflex's service, '{service}'", "Put it back.")
    with _parsing("reflex"):
        parsed = strategy_of(strategy)
    if STRATEGIES.plugin(parsed.algorithm) and (keys := list(_texts(parsed))):
        raise UsageError(
            f"the report's reflex '{parsed.algorithm}' has text in `{keys[0]}`, which may be a command",
            "A command is never taken from a report. Run the campaign here, and it proposes its own reflex.",
        )


def _set_keys(settings: BaseModel) -> set[str]:
    fields = type(settings).model_fields
    return {key for key, value in settings if value != fields[key].get_default(call_default_factory=True)}


def _texts(settings: BaseModel) -> Iterator[str]:
    for key in sorted(_set_keys(settings)):
        is_choice = get_origin(type(settings).model_fields[key].annotation) is Literal
        if not (is_choice or isinstance(getattr(settings, key), int | float | None)):
            yield key


def _with(keys: Collection[str]) -> str:
    return f" with the {' and '.join(f'`{key}`' for key in sorted(keys))}" if keys else " like that"


@contextmanager
def _parsing(noun: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        fix = "Install the version of hardknock-chaos that made it, or download it again."
        raise UsageError(f"the report has a {noun} that this version cannot read", fix) from error
