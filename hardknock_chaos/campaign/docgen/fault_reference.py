"""Writes docs/reference/faults.md from the registry, when run as a module."""

import inspect
from collections.abc import Mapping
from typing import get_origin

from pydantic.fields import FieldInfo

from hardknock_chaos.campaign.loading.annotations import (
    alternatives,
    choices_of,
    described_keys_of,
    is_duration,
    is_size,
)
from hardknock_chaos.campaign.model.services import FORMS
from hardknock_chaos.common.units import exact_duration, exact_size
from hardknock_chaos.faults.base import Fault
from hardknock_chaos.faults.common_keys import FaultMatch
from hardknock_chaos.faults.registry import FAULTS

_OPENING = """\
<!-- Generated: python -m hardknock_chaos.campaign.docgen.fault_reference > docs/reference/faults.md -->

# Faults

A fault is one item of a [profile](campaign.md#profiles). Its `kind` says what happens, and the common
keys say to which requests. Any number or duration may be a [ladder](campaign.md#ladders).

```yaml
faults:
  - {kind: rate_limit, service: llm, at: 2, times: {sweep: [1, 2, 4]}}
  - {kind: latency, service: tools, match: {tool: search}, delay: 2s}
```"""

_STEPS = """\
A fault that ends, and has no `at`, `until`, `after` or `per`, is
[confirmed at every step](certification.md#every-step). With no `times` and no `duration`, it never ends.
A request that equals one whose whole, successful
reply has not reached the agent is a retry of that step, not a new step.

Each service's steps are numbered from 1, and a report's "step 3" is the one that `at: 3` strikes.
Housekeeping, such as an MCP handshake, takes no number. A fault that counts only some steps, as one with
`match` does, numbers those for itself: a timeline then adds "its matching step 2" to the fault's line."""

_TYPE_NAMES = {int: "whole number", float: "number", bool: "true or false", str: "text", dict: "map"}


def render() -> str:
    common = described_keys_of(Fault)
    sections = [
        _OPENING,
        "## Common keys",
        _table({key: field for key, field in common.items() if key != "kind"}),
        _STEPS,
        "### match",
        _summary(FaultMatch),
        _table(described_keys_of(FaultMatch)),
    ]
    for kind, fault in FAULTS.usable.items():
        if FAULTS.plugin(kind):
            continue
        forms = ", ".join(f"`{form}`" for form in FORMS if form in fault.forms)
        sections += [f"## {kind}", _summary(fault), f"Services: {forms}."]
        if own := {key: field for key, field in described_keys_of(fault).items() if key not in common}:
            sections.append(_table(own))
    return "\n\n".join(sections) + "\n"


def _summary(model: type) -> str:
    return inspect.cleandoc(model.__doc__ or "")


def _table(fields: Mapping[str, FieldInfo]) -> str:
    rows = [
        (f"`{key}`", _value(field), _default(field), " ".join((field.description or "").split()))
        for key, field in fields.items()
    ]
    rows[:0] = [("Key", "Value", "Default", "Meaning"), ("---",) * 4]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _value(field: FieldInfo) -> str:
    if choices := choices_of(field.annotation):
        return ", ".join(f"`{choice}`" for choice in choices)
    if is_duration(field):
        return "duration"
    if is_size(field):
        return "size"
    plain = alternatives(field.annotation)[0]
    return _TYPE_NAMES.get(get_origin(plain) or plain, "map")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default is None or field.default_factory:
        return ""
    if is_duration(field):
        return f"`{exact_duration(field.default)}`"
    if is_size(field):
        return f"`{exact_size(field.default)}`"
    return f"`{str(field.default).lower() if isinstance(field.default, bool) else field.default}`"


if __name__ == "__main__":
    print(render(), end="")
