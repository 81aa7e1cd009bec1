"""Reads the levels of a ladder, such as `{sweep: [1, 2, 4]}`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field
from pydantic.fields import FieldInfo

from hardknock_chaos.campaign.loading.annotations import alternatives, is_duration
from hardknock_chaos.campaign.loading.builder import Builder
from hardknock_chaos.campaign.model.profiles import MAX_LEVELS, Ladder
from hardknock_chaos.campaign.yaml.nodes import Node
from hardknock_chaos.campaign.yaml.syntax import is_cut_fraction
from hardknock_chaos.common.settings import Settings
from hardknock_chaos.common.units import exact_duration, parse_duration
from hardknock_chaos.faults.common_keys import Harsher
from hardknock_chaos.faults.registry import order_of
from hardknock_chaos.results import Axis, Level

MODES = ("sweep", "search")
MAX_LEVELS_IN_ALL = 10_000
_ROUND_DURATIONS = (
    *("10ms", "20ms", "50ms", "100ms", "200ms", "500ms", "1s", "2s", "5s", "10s", "20s", "30s"),
    *("1m", "2m", "5m", "10m", "20m", "30m", "1h", "2h", "4h", "8h", "12h", "24h", "48h", "96h"),
)

ReadLevel = Callable[[Node], float | None]
"""Gives the value that the fault's model makes of one level, or None after noting why it makes none."""


class Range(Settings):
    """Evenly spaced levels."""

    start: str = Field(alias="from", min_length=1)
    """The mildest level."""
    to: str = Field(min_length=1)
    """The harshest level."""
    levels: Annotated[int, Field(ge=2, le=MAX_LEVELS)]
    """How many levels, both ends included."""
    scale: Literal["linear", "log"] = "linear"
    """Equal differences between levels, or equal ratios."""


def with_decimal_commas(ladder: Node) -> Node:
    """A ladder of durations with each 1,5s as one level, so that the comma is blamed and not the 1."""
    for mode, levels in ladder.entries.items():
        nodes: list[Node] = []
        is_mistake = False
        for item in levels.items:
            if nodes and item.after_comma and is_cut_fraction(nodes[-1].text, item.text):
                is_mistake |= bool(nodes[-1].text.strip("0"))  # 0 needs no unit, so [0,5s] is two levels
                nodes[-1] = replace(nodes[-1], value=f"{nodes[-1].text},{item.text}")
            else:
                nodes.append(item)
        if is_mistake:
            return ladder.with_entries({mode: replace(levels, value=nodes)})
    return ladder


def first_level(ladder: Node, field: FieldInfo) -> Node:
    """Where a ladder starts. A broken one gets a stand-in, so that the fault's other keys are checked too."""
    levels = next(iter(ladder.entries.values()), ladder)
    first = levels.items[0] if levels.items else (_ends(levels) or [levels["from"]])[0]
    if first.text:
        return Node(first.text, first.line, ladder.label)
    stand_in = "1s" if is_duration(field) else "1"
    return Node(stand_in if field.is_required() else "", ladder.line, ladder.label, bare=True)


def read_ladder(node: Node, field: FieldInfo, axis: Axis, read: ReadLevel, builder: Builder) -> Ladder:
    builder.check_keys(node, MODES)
    mode: Literal["sweep", "search"] = "search" if "search" in node.entries else "sweep"
    if node.entries.keys() >= set(MODES):
        builder.mistakes.add(node.line, "a ladder is a `sweep` or a `search`, not both", "Remove one.")
    elif node[mode].text.lower() == "each":
        if (mode, axis.key) != ("sweep", "at"):
            cause = "`each` stands for each step"
            builder.mistakes.add(node.line, cause, "It goes only in `at: {sweep: each}`.")
        return Ladder(mode, (), axis, of_each_step=True)
    elif mode in node.entries or not node.entries:
        return Ladder(mode, _read_levels(node, mode, field, axis, read, builder), axis)
    return Ladder(mode, (), axis)


def _read_levels(
    ladder: Node, mode: str, field: FieldInfo, axis: Axis, read: ReadLevel, builder: Builder
) -> tuple[Level, ...]:
    """The levels, with durations in milliseconds; none once a mistake is noted."""
    sweep, note = ladder[mode], builder.mistakes.add
    if ends := _ends(sweep):
        if not (between := _round_levels(ends, field, axis, read, builder)):
            return ()
        sweep = replace(sweep, value=between)
    if not sweep.items and not sweep.entries:
        fix = "Write {sweep: [1, 2, 4]} or {sweep: {from: 1, to: 9, levels: 5}}."
        note(sweep.line, f"the ladder of '{ladder.label}' has no list of levels", fix)
        return ()
    if len(sweep.items) > MAX_LEVELS:
        note(sweep.line, f"a ladder has at most {MAX_LEVELS} levels", "Take larger steps.")
        return ()
    nodes = sweep.items or _spread(sweep, field, read, builder)
    builder.levels_read += len(nodes)
    if builder.levels_read > MAX_LEVELS_IN_ALL:
        cause = f"the ladders have more than {MAX_LEVELS_IN_ALL:,} levels in all"
        raise builder.mistakes.fatal(sweep.line, cause, "Take larger steps, or split the campaign.")
    values = [value for node in nodes if (value := read(node)) is not None]
    if len(values) < len(nodes):
        return ()
    for index, value in enumerate(values):
        if values.index(value) < index:
            fix = (
                "Remove one; `repeats` sets the trials per level." if sweep.items else "Ask for fewer levels."
            )
            note(nodes[index].line, f"the level {nodes[index].text} occurs twice", fix)
            return ()
    if len({low < high for low, high in pairwise(values)}) > 1:
        note(sweep.line, "the levels neither rise nor fall", "Put them in order, mildest first.")
    return tuple(as_level(value, is_duration(field)) for value in values)


def _ends(node: Node) -> list[Node]:
    """The two ends of a range such as `30s..4h`, or nothing."""
    ends = [text.strip() for text in node.text.split("..")]
    return [Node(text, node.line) for text in ends] if len(ends) == 2 and all(ends) else []


def _round_levels(
    ends: list[Node], field: FieldInfo, axis: Axis, read: ReadLevel, builder: Builder
) -> list[Node]:
    """The ends of a range and the round values between them, mildest first if that is known."""
    start, end = map(read, ends)
    if start is None or end is None:
        return []
    low, high = sorted((start, end))
    if is_duration(field):
        inner = [text for text in _ROUND_DURATIONS if low < parse_duration(text) < high]
    elif alternatives(field.annotation) == [int] and not axis.is_size:
        inner = [str(number) for number in range(int(low) + 1, int(high))[:MAX_LEVELS]]
    else:
        fix = "List the levels, or write {from: A, to: B, levels: N}."
        builder.mistakes.add(ends[0].line, "a range with `..` takes durations or whole numbers", fix)
        return []
    first, last = ends if start <= end else ends[::-1]
    rising = [first, *(Node(text, first.line) for text in inner), last]
    by_order: dict[Harsher | None, bool] = {Harsher.WHEN_MORE: False, Harsher.WHEN_LESS: True}
    return rising[::-1] if by_order.get(order_of(axis.kind, axis.key), start > end) else rising


def _spread(node: Node, field: FieldInfo, read: ReadLevel, builder: Builder) -> list[Node]:
    """A range's levels, as a user would have typed them."""
    span = builder.build(Range, node)
    start, end = (read(node[key]) if node[key].text else None for key in ("from", "to"))
    if span is None or start is None or end is None:
        return []
    shares = [step / (span.levels - 1) for step in range(1, span.levels - 1)]
    if span.scale == "linear":
        inner = [start + (end - start) * share for share in shares]
    elif min(start, end) > 0:
        inner = [start * (end / start) ** share for share in shares]
    else:
        builder.mistakes.add(node.line, "a log scale cannot reach 0", "Start above 0, or list the levels.")
        return []
    return [node["from"], *(Node(_typed(value, field), node.line) for value in inner), node["to"]]


def _typed(value: float, field: FieldInfo) -> str:
    if alternatives(field.annotation) == [int]:
        return str(round(value))
    if is_duration(field):
        return exact_duration(round(value, 3) if value >= 0.1 else value)
    return f"{value:.6g}"


def as_level(value: float, is_seconds: bool) -> Level:
    number = round(value * 1000, 6) if is_seconds else round(value, 12)
    return int(number) if number == int(number) else number
