"""The count of all answers, the test of each false rate against its stated risk, and the table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.binomial import at_least
from benchmarks.truth.cases import Outcome, Ticket

SIGNIFICANCE = 0.001
"""Of each test. A full run makes hundreds, of which few are on an agent that can use up the risk."""
FLOOR = 0.95
"""The share of clear-cut cases that must get the whole answer."""
_MAX_NAMED = 4

Entry = tuple[Ticket, Answer]


class Tally:
    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = list(outcomes)
        self._by_kind: defaultdict[str, list[Entry]] = defaultdict(list)
        for outcome in self.outcomes:
            for answer in outcome.answers:
                self._by_kind[answer.kind].append((outcome.ticket, answer))

    def problems(self) -> dict[str, list[str]]:
        """By row, why it is red."""
        found = {
            kind: [*_too_false(entries), *_too_unsure(entries)] for kind, entries in self._by_kind.items()
        }
        found |= {name: list(_too_costly(outcomes)) for name, outcomes in self._costs().items()}
        return {row: problems for row, problems in sorted(found.items()) if problems}

    def table(self) -> str:
        red = self.problems()
        rows = [
            ("Claim", "Made", "False favourable", "Risk", "False damning", "Risk", "Sound", "Clear-cut", "")
        ]
        for kind, entries in sorted(self._by_kind.items()):
            answers = [answer for _, answer in entries]
            clear = [each.is_whole for each in answers if each.is_whole is not None]
            rows.append(
                (
                    kind,
                    f"{sum(each.is_made for each in answers)} of {len(answers)}",
                    *_cells([each.favourable for each in answers if each.favourable]),
                    *_cells([each.damning for each in answers if each.damning]),
                    str(sum(each.is_sound for each in answers)),
                    f"{sum(clear)} of {len(clear)}" if clear else "",
                    "RED" if kind in red else "",
                )
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        for name, outcomes in self._costs().items():
            costs = [each.cost for each in outcomes if each.cost]
            trials = [each.trials for each in costs]
            lines.append(
                f"{name}: {sum(each.is_certified for each in costs)} of {len(costs)} certified, in "
                f"{fmean(trials):.1f} trials on average and {max(trials)} at most; goal: {costs[0].goal}"
            )
        return "\n".join(
            [*lines, *(f"RED {row}: {each}" for row, problems in red.items() for each in problems)]
        )

    def _costs(self) -> dict[str, list[Outcome]]:
        by_name = defaultdict(list)
        for outcome in self.outcomes:
            if outcome.cost:
                by_name[outcome.ticket.scenario].append(outcome)
        return dict(sorted(by_name.items()))


def _cells(sides: Sequence[Side]) -> tuple[str, str]:
    if not sides:
        return "", ""
    false = sum(bool(each.wrong) for each in sides)
    return f"{false} of {len(sides)} ({false / len(sides):.1%})", f"{fmean(each.risk for each in sides):.0%}"


def _too_false(entries: Sequence[Entry]) -> Iterator[str]:
    """Over the whole row, and in each scenario by itself, so that easy ones cannot make up for it."""
    for direction in ("favourable", "damning"):
        groups: defaultdict[str, list[tuple[Ticket, Side]]] = defaultdict(list)
        for ticket, answer in entries:
            if side := getattr(answer, direction):
                groups[ticket.scenario].append((ticket, side))
        red = [text for name, own in sorted(groups.items()) for text in _excess(direction, name, own)]
        yield from red[:_MAX_NAMED] or _excess(
            direction, "all scenarios", [each for own in groups.values() for each in own]
        )


def _excess(direction: str, where: str, sides: Sequence[tuple[Ticket, Side]]) -> Iterator[str]:
    """Where risks differ, a binomial at their mean has the heavier tail, so the test is safe."""
    false = [(ticket, side.wrong) for ticket, side in sides if side.wrong]
    if (
        false
        and at_least(len(false), len(sides), risk := fmean(side.risk for _, side in sides)) < SIGNIFICANCE
    ):
        ticket, wrong = false[0]
        count = f"{len(false)} false {direction} of {len(sides)} in '{where}', at a risk of {risk:.0%}"
        yield f"{count}. Seed {ticket.seed}: {wrong}\n    {ticket.command}"


def _too_unsure(entries: Sequence[Entry]) -> Iterator[str]:
    clear = [(ticket, answer) for ticket, answer in entries if answer.is_whole is not None]
    short = [ticket for ticket, answer in clear if not answer.is_whole]
    if len(short) > (1 - FLOOR) * len(clear):
        count = f"{len(short)} of {len(clear)} clear-cut cases lack the whole answer"
        yield f"{count}. Seed {short[0].seed}, of '{short[0].scenario}'\n    {short[0].command}"


def _too_costly(outcomes: Sequence[Outcome]) -> Iterator[str]:
    missed = [(each.ticket, cost) for each in outcomes if (cost := each.cost) and not cost.meets_its_goal]
    for ticket, cost in missed[:1]:
        state = "certified" if cost.is_certified else "not certified at every step"
        count = f"{len(missed)} of {len(outcomes)} miss the goal"
        yield f"{count}. Seed {ticket.seed}: {state} after {cost.trials} trials\n    {ticket.command}"
