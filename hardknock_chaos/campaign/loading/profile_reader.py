"""Reads a profile: each fault by the model of its kind, at every level of its ladders."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from hardknock_chaos.campaign.loading import messages
from hardknock_chaos.campaign.loading.annotations import is_duration, is_number, is_size, keys_of
from hardknock_chaos.campaign.loading.builder import Builder, is_misspelt, spelled
from hardknock_chaos.campaign.loading.ladders import as_level, first_level, read_ladder, with_decimal_commas
from hardknock_chaos.campaign.model.profiles import Ladder, Profile, axis_among
from hardknock_chaos.campaign.yaml.nodes import Mistakes, Node
from hardknock_chaos.common.units import parse_duration, parse_size
from hardknock_chaos.errors import did_you_mean
from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.base import Fault, Target
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.registry import FAULTS, eases, order_of
from hardknock_chaos.results import Axis, Level

Targets = Mapping[str, Target | None]
"""Every declared service; None for one whose form is in doubt."""


def read_profile(node: Node, targets: Targets, builder: Builder) -> Profile | None:
    if not builder.is_mapping(node):
        return None
    listed = node["faults"]
    if listed.entries or (listed.text and not listed.is_null):
        builder.mistakes.add(listed.line, *messages.mismatch(listed, "tuple"))
    elif not listed.items and not is_misspelt("faults", node.without("faults").entries):
        fix = "List at least one, like `faults: [{kind: latency, delay: 1s}]`."
        builder.mistakes.add(listed.line, f"the profile '{node.label}' has no faults", fix)
    faults: list[Fault] = []
    ladders: dict[str, Ladder] = {}
    for index, item in enumerate(listed.items):
        fault, own_ladders = _read_fault(item, targets, builder)
        if fault:
            faults.append(fault)
        ladders |= {f"{index}.{ladder.axis.key}": ladder for ladder in own_ladders}
    required = _required_level(node["require"], ladders, builder.mistakes)
    if node["require"].text.lower() == "all":  # so that its spelling changes no pin
        node = node.with_entries({"require": replace(node["require"], value="all")})
    profile = builder.build(Profile, node, faults=faults, ladders=ladders, required_level=required)
    if profile:
        _check_methods(node, profile, builder.mistakes)
    return profile


def _check_methods(node: Node, profile: Profile, mistakes: Mistakes) -> None:
    if sum(ladder.mode == "search" for ladder in profile.ladders.values()) > 1:
        mistakes.add(node.line, "a profile may have only one `search`", "Make the others a `sweep`.")
    if profile.axis:
        _check_axis(node, profile, profile.axis, mistakes)
    if profile.is_searched and profile.repeats:
        fix = "Remove it: a search picks its trials."
        mistakes.add(node["repeats"].line, "`repeats` has no effect on a search", fix)
    if profile.combine and (profile.ladders or len(node["faults"].items) < 2):
        cause = "`combine` takes two or more faults, and no ladder"
        mistakes.add(node["combine"].line, cause, "Give each fault one level, which it passes alone.")


def _check_axis(node: Node, profile: Profile, name: str, mistakes: Mistakes) -> None:
    """A search, and a `require` up to a level, take the levels before one to be milder."""
    ladder = profile.ladders[name]
    line, key = node["faults"].items[int(name.partition(".")[0])][ladder.axis.key].line, ladder.axis.key
    if profile.is_searched and order_of(ladder.axis.kind, key) is Harsher.NEVER:
        cause = f"`{key}` cannot be searched: one {key} says nothing of another"
        mistakes.add(line, cause, "Make it a `sweep`, and add `require: all` to certify each.")
    elif (profile.is_searched or profile.require not in (None, "all")) and eases(ladder.axis, ladder.levels):
        who = "a search" if profile.is_searched else "`require`"
        less_is_harsher = order_of(ladder.axis.kind, key) is Harsher.WHEN_LESS
        turned = ", ".join(map(ladder.axis.text, sorted(ladder.levels, reverse=less_is_harsher)[:20]))
        trend = "rise" if less_is_harsher else "fall"
        cause = f"the levels of `{key}` {trend}, and {who} needs the mildest first"
        mistakes.add(line, cause, f"Turn them round: {turned}{', ...' if len(ladder.levels) > 20 else ''}.")


def _required_level(node: Node, ladders: Mapping[str, Ladder], mistakes: Mistakes) -> Level | str:
    text = node.text.strip()
    if node.is_null or text.lower() == "all" or not node.is_scalar:
        return "all"
    ladder = ladders.get(axis_among(ladders) or "")
    if ladder and ladder.of_each_step:
        cause = "`each` takes only `require: all`: its steps are not known until the controls have run"
        mistakes.add(node.line, cause, "Write that, or list the steps, like `at: {sweep: [1, 2, 3]}`.")
    elif ladder is None:
        mistakes.add(node.line, f"the profile has no ladder with the level '{text}'", "Write `require: all`.")
    elif ladder.levels:
        with suppress(ValueError, OverflowError):
            share = 100 if text.endswith("%") else 1
            parse = (
                parse_duration if ladder.axis.is_duration else parse_size if ladder.axis.is_size else float
            )
            value = parse(text.removesuffix("%")) / share
            if (level := as_level(value, ladder.axis.is_duration)) in ladder.levels:
                return level
        choices = ", ".join(map(ladder.axis.text, ladder.levels[:20]))
        cause = f"'{text}' is not a level of `{ladder.axis.key}`"
        mistakes.add(node.line, cause, f"Write all, or one of: {choices}.")
    return "all"


def _read_fault(node: Node, targets: Targets, builder: Builder) -> tuple[Fault | None, list[Ladder]]:
    if not builder.is_mapping(node):
        return None, []
    service = None if _goes_by_the_clock(node, targets) else _service_of(node, targets, builder.mistakes)
    if not node.has("kind"):
        builder.mistakes.add(node.line, "the fault has no 'kind'", did_you_mean("", FAULTS))
    if not node.has("kind") or (kind := builder.choose_installed(node["kind"], FAULTS)) is None:
        return None, []
    keys = keys_of(FAULTS[kind])
    laddered = [
        key for key in node.entries if key in keys and is_number(keys[key]) and not node[key].is_scalar
    ]
    node = node.with_entries(
        {key: with_decimal_commas(node[key]) for key in laddered if is_duration(keys[key])}
    )
    mildest = node.without(*laddered).with_entries(
        {key: first_level(node[key], keys[key]) for key in laddered}
    )

    def build(variant: Node) -> Fault | None:
        fault = builder.build(FAULTS[kind], variant, service=service)
        if fault and (target := targets.get(service or "")) and (objection := fault.objection(target)):
            cause = f"this fault cannot strike '{service}': {objection}"
            builder.mistakes.add(node.line, cause, "Choose another service or another fault.")
        return fault

    def read(key: str, level: Node) -> float | None:
        fault = build(mildest.with_entries({key: replace(level, label=key, bare=False)}))
        return getattr(fault, key) if fault else None

    ladders = []
    for key in laddered:
        if isinstance(node[key].value, list):
            fix = "To try each value, write {sweep: [...]}."
            builder.mistakes.add(node[key].line, f"'{key}' takes one value or a ladder, not a list", fix)
            continue
        field = keys[key]
        axis = Axis(
            kind=kind, key=key, service=service, is_duration=is_duration(field), is_size=is_size(field)
        )
        ladders.append(read_ladder(node[key], keys[key], axis, partial(read, key), builder))
    return build(mildest), ladders


def _goes_by_the_clock(fault: Node, targets: Targets) -> bool:
    acts = issubclass(FAULTS.get(spelled(fault["kind"].text, FAULTS) or "") or Fault, ActingFault)
    counts_steps = any(map(fault.has, ("service", "at", "match")))
    return acts and not counts_steps and (fault.has("after") or not targets)


def _service_of(fault: Node, targets: Targets, mistakes: Mistakes) -> str | None:
    named = fault["service"]
    if named.text in targets:
        return named.text
    if named.is_null and len(targets) == 1:
        return next(iter(targets))
    if not named.is_scalar:
        mistakes.add(named.line, "a fault strikes one service", "Write one fault for each service.")
    elif not named.is_null:
        mistakes.add(named.line, f"unknown service '{named.text}'", did_you_mean(named.text, targets))
    elif not targets:
        mistakes.add(fault.line, "there is no service for this fault to strike", "Add one under `services`.")
    elif not is_misspelt("service", fault.without("service").entries):
        cause = "the fault does not say which 'service' it strikes"
        mistakes.add(fault.line, cause, did_you_mean("", targets))
    return None
