"""The study of a searched line: the certified search, at the agent's weakest step."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from hardknock_chaos.results import Basis, Envelope, Level, Placement, Trial
from hardknock_chaos.results.base import placement_text
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, Site, is_single
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.coverage.trials import FAILURES_TO_STOP_STRIKING_ALL, TRIALS_TO_LOCATE, StepCell
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.line import Line, LineStudy
from hardknock_chaos.studies.envelopes.step_search import StepSearch, weakest_of
from hardknock_chaos.studies.search.search import AUDIT_SPARE, Claim, Search
from hardknock_chaos.studies.series import fixed_series
from hardknock_chaos.studies.study import Procedure, Stages, TrialRequest

# Each further search of a line takes this share of the risk of the one before, so that the sum is bounded.
_SHARE_OF_NEXT_SEARCH = 0.2
_NO_CLAIM = Claim(None, None, (), False, None, 0)


class SearchStudy(LineStudy):
    """Runs one `StepSearch` on a line, and a further one whenever a weaker step or a dip turns up.

    If the agent passes with the fault at every step at once, the trials that certify holding strike them all.
    Otherwise the weakest step is certified, and the others are only tried.
    """

    def __init__(self, line: Line, context: WorkflowContext) -> None:
        super().__init__(line, context)
        self.objections: Callable[[], Mapping[Rung, str]] = dict
        """The levels at which the trials of a `require` contradict the search, with their outcomes."""
        self._risk = 1 - context.campaign.confidence
        self._budget = SharedBudget(0, ())
        self._least = 0  # the smallest share of a budget that could certify more
        self._searches: list[StepSearch] = []
        self._confirmed = -1  # the level that has also held at the other steps
        self._is_stuck = False  # the agent fails with every step struck, and at no step alone

    def grant(self, budget: SharedBudget) -> None:
        """Give the search a budget. If it had stopped, it goes on."""
        self._budget = budget
        if self.is_over:
            Procedure.__init__(self, self._stages())

    def ask(self) -> TrialRequest | None:
        if request := super().ask():
            self._budget.spend(self, self._least)
        return request

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        for _ in range(sum(each.is_finished for each in request.recalled) - 1):  # `ask` paid for one
            self._budget.spend(self)
        super().tell(request, trial)

    @property
    def is_complete(self) -> bool:
        """Always, since a search's claim is valid wherever it stops."""
        return True

    @property
    def is_settled(self) -> bool:
        """Whether more trials would change nothing."""
        return self.is_over and (self._is_stuck or self._searches[-1].search.is_settled)

    @property
    def certifies_every_step(self) -> bool:
        hardest = self.line.rungs[-1]
        strikes_all = any(each.strikes_all for each in self._searches[-1:])
        return self.steps.needs_no_moving(hardest) or (strikes_all and self.steps.can_strike_all(hardest))

    def _stages(self) -> Stages[None]:
        if not self._searches:
            yield from self._begin_first_search()
        has_more = True
        while has_more and not self._is_stuck:
            yield [current := self._searches[-1]]
            if (level := current.unexplained()) is not None:
                yield from self._find_step_to_blame(current, self.line.rungs[level])
            elif (claim := current.search.claim()).is_under_a_dip and claim.certified:
                self._begin(current.focus, claim.held + 1, strikes_all=current.strikes_all)
            else:
                has_more = yield from self._begin_at_weaker_step(current)
        self._budget.release(self)
        # Every search gets an equal share first: finding where it breaks is cheap.
        search = self._searches[-1].search
        self._least = 0 if search.is_settled else search.claim().passes_needed + AUDIT_SPARE

    def _begin_first_search(self) -> Stages[None]:
        """Learn the agent's steps, and choose those that the search strikes."""
        steps, rungs = self.steps, self.line.rungs
        if not steps.learn_steps() and steps.movable(rungs[-1]):
            yield from self._passes_once(next(rung for rung in rungs if steps.movable(rung)), FIRST)
            steps.learn_steps()
        if steps.needs_no_moving(rungs[-1]):
            self._begin(FIRST, len(rungs), strikes_all=False)
            return
        focus, weakest, passing = yield from self._run_pilot()
        if not is_single(weakest):  # Nothing can be shown of the levels at which every step fails together.
            self._is_stuck = not passing
            self._begin(focus, max(passing, 1), strikes_all=True)
            return
        strikes_all, edge = steps.can_strike_all(rungs[-1]), rungs[passing - 1]
        if passing and not steps.needs_no_moving(edge):
            strikes_all = (yield from steps.passes_together(edge)) or bool(steps.unexplained(edge))
        self._begin(focus, len(rungs), strikes_all=strikes_all)
        if passing and strikes_all and (whole := steps.everywhere(edge)):
            # These trials were fresh and are taken in their order, so they may settle bets.
            for result in steps.cell(edge, whole).sample.results:
                self._searches[-1].search.recall(passing - 1, result, "hold")

    def _run_pilot(self) -> Stages[tuple[Site, Placement, int]]:
        """Bisect the ladder at the first step, and again at any step that fails where that one passed.

        Returns the weakest single site, the weakest placement of any kind, and how many levels passed there.
        """
        rungs, focus, seen, top = self.line.rungs, FIRST, [FIRST], len(self.line.rungs)
        while True:
            passing = 0
            while passing < top:
                middle = (passing + top) // 2
                if (yield from self._passes_once(rungs[middle], seen[-1])):
                    passing = middle + 1
                else:
                    top = middle
            if not top or (weak := (yield from self.steps.find_weak_step(rungs[top - 1], skip=seen))) is None:
                return focus, seen[-1], top
            focus, top = weak if is_single(weak) else focus, top - 1
            seen.append(weak)

    def _passes_once(self, rung: Rung, placement: Placement) -> Stages[bool]:
        yield [fixed_series(cell := self.steps.cell(rung, placement), 1)]
        return cell.reaches(self.target)

    def _find_step_to_blame(self, paused: StepSearch, rung: Rung) -> Stages[None]:
        """After a failure with every step struck, aim the search at a step that fails alone, if any does."""
        steps = self.steps
        weak = yield from steps.locate(rung, steps.sites(rung), min(paused.pauses + 1, TRIALS_TO_LOCATE))
        together = steps.cell(rung, steps.everywhere(rung)).sure
        paused.resume(paused.focus if weak is None else weak)
        if weak is None and not any(together) and len(together) >= FAILURES_TO_STOP_STRIKING_ALL:
            self._is_stuck = steps.varies(rung)
            if not self._is_stuck:
                self._begin(paused.focus, len(self.line.rungs), strikes_all=False)

    def _begin_at_weaker_step(self, ended: StepSearch) -> Stages[bool]:
        """Try the level that held at the other steps. If one fails, begin a search there and return True."""
        if (held := self._own_claim().holds_up_to) is None:
            return False
        rung = self.line.rungs[held]
        searched = [each.focus for each in self._searches if not each.strikes_all]
        if ended.strikes_all:
            searched.append(self.steps.everywhere(rung))
        weak = yield from self.steps.find_weak_step(rung, skip=searched)
        for level in self._failing_elsewhere(held):
            if weak is None:
                skip = [*searched, ended.focus]
                weak = yield from self.steps.find_weak_step(self.line.rungs[level], skip=skip, together=False)
        if weak is None:
            self._confirmed = held
            return False
        self._confirmed = -1
        self._begin(weak if is_single(weak) else ended.focus, held + 1, strikes_all=not is_single(weak))
        return True

    def _failing_elsewhere(self, held: int) -> list[int]:
        """The levels under `held` that fall short at a step other than the one that is being searched."""
        focus = self._searches[-1].focus if self._searches else FIRST
        return [
            level
            for level in range(held)
            for site, cell in self.steps.singles(self.line.rungs[level]).items()
            if site != focus and cell.sure and not self.steps.holds(cell)
        ]

    def _begin(self, focus: Site, levels: int, *, strikes_all: bool) -> None:
        """Add a search of the mildest `levels`. Earlier trials at `focus` steer it, and certify nothing."""
        number = len(self._searches)
        confidence = 1 - self._risk * _SHARE_OF_NEXT_SEARCH**number
        search = Search(levels, self.target, confidence, self.seed, one_sided=strikes_all)
        for level in range(levels):
            if cell := self.steps.cells[self.line.rungs[level]].get(focus):
                for result in cell.sample.results:
                    search.hint(level, result)
        name = f"search {number + 1} {'' if strikes_all else placement_text(focus)}".rstrip()
        self._searches.append(
            StepSearch(search, self.steps, focus, name, self._left, strikes_all=strikes_all)
        )

    def _left(self) -> int:
        return self._budget.left_for(self, self._least)

    def _own_claim(self) -> Claim:
        return weakest_of(self._searches) if self._searches else _NO_CLAIM

    def claim(self) -> Claim:
        """The searches' claim, cut under any level that fails at another step, or was not tried at those."""
        claim = self._own_claim()
        if failing := self._failing_elsewhere(claim.held):
            below = failing[0] - 1 if failing[0] else None
            claim = replace(claim, holds_up_to=below, certified=False, best_guess=below, passes_needed=0)
        if claim.held <= self._confirmed or self.certifies_every_step:
            return claim
        held = self._confirmed if self._confirmed >= 0 else None
        return replace(claim, holds_up_to=held, certified=False, passes_needed=1)

    def _after_objections(self) -> Claim:
        """The claim, cut where the trials that a `require` added contradict it."""
        claim = self.claim()
        against = {self.line.rungs.index(rung): outcome for rung, outcome in self.objections().items()}
        first = min(against, default=len(self.line.rungs))
        below = first - 1 if first else None
        if first <= claim.held:
            dips = {
                level for level, outcome in against.items() if level <= claim.held and outcome == "missed"
            }
            claim = replace(
                claim,
                holds_up_to=below,
                breaks_at=None if dips else claim.breaks_at,
                dips=tuple(sorted({*claim.dips, *dips})),
                certified=claim.certified and below is None and against[first] == "missed",
            )
        if claim.best_guess is not None and first <= claim.best_guess:
            claim = replace(claim, best_guess=below, passes_needed=0)
        return claim

    def certifying(self, level: int) -> Iterator[StepCell]:
        """The cells whose passes certify this level."""
        for search in self._searches:
            if search is self._searches[-1] or not search.strikes_all:
                yield from search.cells_for_holding(level)

    def trials_behind(self, rung: Rung) -> list[Trial]:
        """The trials behind the claim at this level: at the weakest step, or at every step at once."""
        if not self._searches:
            return self.trials_at(rung)
        last, cells = self._searches[-1], self.steps.cells[rung]
        for_holding = self.steps.everywhere(rung) if last.strikes_all else last.focus
        placements = dict.fromkeys([last.focus, for_holding])
        return [trial for placement in placements if placement in cells for trial in cells[placement].trials]

    def weakest_at(self, rung: Rung) -> Site:
        """The step that has failed most often at this level or a milder one."""
        failures: Counter[Site] = Counter()
        for each in self.line.rungs[: self.line.rungs.index(rung) + 1]:
            for site, cell in self.steps.singles(each).items():
                failures[site] += cell.possible.count(False)
        return max(failures, key=failures.__getitem__, default=FIRST)

    def envelope(self, basis: Basis, control_ms: float | None, *, exercised: bool) -> Envelope:
        claim, rungs = self._after_objections(), self.line.rungs
        held = claim.holds_up_to if exercised else None

        def outcome(index: int) -> Outcome:
            if index in claim.dips or (claim.breaks_at is not None and index >= claim.breaks_at):
                return "broke"
            return "held" if held is not None and index <= held else "unknown"

        def rung(index: int | None) -> Level | None:
            return None if index is None else rungs[index]

        end = next((rungs[index] for index in (*claim.dips, claim.breaks_at) if index is not None), None)
        return Envelope(
            **self.line.heading(basis),
            holds_up_to=rung(held),
            breaks_at=rung(claim.breaks_at),
            certified=claim.certified and (held is not None or claim.breaks_at is not None),
            exercised=exercised,
            broken_tasks=self.broken_tasks(),
            dips=[level for index in claim.dips if (level := rungs[index]) is not None],
            milder=None if held is None else self.milder_than(held),
            best_guess=rung(claim.best_guess) if exercised else None,
            passes_needed=claim.passes_needed if exercised else None,
            points=[
                point(level, self.trials_behind(level), outcome(index), control_ms)
                for index, level in enumerate(rungs)
            ],
            coverage=coverage_of(
                self.steps,
                () if held is None else rungs[: held + 1],
                None if end is None else (end, self.weakest_at(end)),
                list(self.certifying(held)) if held is not None and claim.certified else (),
            ),
        )
