"""The study of a swept line: a fixed number of trials at every level. It certifies nothing."""

from collections.abc import Sequence
from itertools import takewhile

from hardknock_chaos.results import Basis, Envelope
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, Site, is_single
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.envelopes.line import Line, LineStudy
from hardknock_chaos.studies.series import FixedBatch
from hardknock_chaos.studies.study import Stages

_GRAVEST_FIRST = ("broke", "unknown", "held")


class Sweep(LineStudy):
    """Sweeps the first step, then tries the levels that held at the others. A failing step is swept too."""

    def __init__(self, line: Line, context: WorkflowContext) -> None:
        self._repeats = line.profile.repeats or context.campaign.repeats
        super().__init__(line, context, self._repeats)
        self._swept: dict[Rung, list[Site]] = {rung: [] for rung in line.rungs}
        self._confirmed: set[Rung] = set()

    @property
    def size(self) -> int:
        """The number of trials, if no step is weaker than the first."""
        steps, hardest = self.steps, self.line.rungs[-1]
        steps.learn_steps()
        confirming = self._repeats if steps.can_strike_all(hardest) else len(steps.sample(hardest)) - 1
        levels = len(self.line.rungs)
        return self._repeats * levels + confirming * (1 if steps.conditions.is_ordered else levels)

    def _stages(self) -> Stages[None]:
        steps, rungs = self.steps, self.line.rungs
        yield self._sweep(FIRST, rungs)
        steps.learn_steps()
        for position, rung in reversed(list(enumerate(rungs))):
            implied = rungs[: position + 1] if steps.conditions.is_ordered else [rung]
            swept = self._swept[rung]
            while rung not in self._confirmed and all(self._outcome(rung, site) == "held" for site in swept):
                if (weak := (yield from steps.find_weak_step(rung, self._repeats, swept))) is None:
                    self._confirmed.update(implied)
                else:
                    yield self._sweep(weak, implied)

    def _sweep(self, site: Site, rungs: Sequence[Rung]) -> list[FixedBatch]:
        for rung in rungs:
            self._swept[rung].append(site)
        return [FixedBatch((self.steps.cell(rung, site) for rung in rungs), self._repeats)]

    def weakest_at(self, rung: Rung) -> Site:
        return self._weakest(rung)[1]

    def _weakest(self, rung: Rung) -> tuple[Outcome, Site]:
        """The worst outcome among the sites that were tried at this level, and its site."""
        tried = (site for site, cell in self.steps.singles(rung).items() if cell.sure)
        outcomes = {site: self._outcome(rung, site) for site in (FIRST, *tried, *self._swept[rung])}
        site = min(outcomes, key=lambda each: _GRAVEST_FIRST.index(outcomes[each]))
        return outcomes[site], site

    def _outcome(self, rung: Rung, site: Site) -> Outcome:
        cell = self.steps.cell(rung, site)
        possible = cell.possible
        size = max(len(possible), self._repeats)  # a trial that has yet to run may succeed
        if is_single(site) and (size - possible.count(False)) / size < self.target:
            return "broke"
        is_whole = len(cell.sample.results) >= self._repeats or site not in self._swept[rung]
        return "held" if is_whole and cell.sure and self.steps.holds(cell) else "unknown"

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        steps, points, broken = self.steps, [], None
        for rung in self.line.rungs:
            outcome, site = self._weakest(rung)
            is_covered = rung in self._confirmed or (steps.learn_steps() and steps.needs_no_moving(rung))
            if outcome == "held" and not (exercised and (is_covered or not steps.movable(rung))):
                outcome = "unknown"
            if outcome == "held" and steps.unexplained(rung):  # as the later trials of a `require` may show
                outcome = "unknown"
            if outcome == "broke" and broken is None:
                broken = rung, site
            points.append(point(rung, steps.cell(rung, site).trials, outcome, control_ms))
        run = list(takewhile(lambda each: each.outcome == "held", points))
        claimed = run if steps.conditions.is_ordered else points
        held = [each.level for each in claimed if each.outcome == "held"]
        last_held = max((index for index, each in enumerate(points) if each.outcome == "held"), default=0)
        dips = (each.level for each in points[:last_held] if each.outcome == "broke")
        return Envelope(
            **self.line.heading(basis),
            holds_up_to=run[-1].level if run else None,
            breaks_at=broken[0] if broken else None,
            exercised=exercised,
            broken_tasks=self.broken_tasks(),
            dips=[level for level in dips if level is not None],
            points=points,
            coverage=coverage_of(self.steps, held, broken),
        )
