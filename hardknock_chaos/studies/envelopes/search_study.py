"""A line that is searched: the certified search, at the agent's weakest step."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from hardknock_chaos.results import Basis, Envelope, Level, Placement, Trial
from hardknock_chaos.results.base import placement_text
from hardknock_chaos.studies.context import WorkflowContext
from hardknock_chaos.studies.counts import Outcome, point
from hardknock_chaos.studies.coverage.placing import FIRST, Rung, Site, is_single
from hardknock_chaos.studies.coverage.summary import coverage_of
from hardknock_chaos.studies.coverage.trials import TRIALS_TO_LOCATE, StepCell
from hardknock_chaos.studies.envelopes.budget import SharedBudget
from hardknock_chaos.studies.envelopes.line import Line, LineStudy
from hardknock_chaos.studies.envelopes.step_search import StepSearch, weakest_of
from hardknock_chaos.studies.search.search import AUDIT_SPARE, Claim, Search
from hardknock_chaos.studies.series import Series, still_to_run
from hardknock_chaos.studies.study import Procedure, Stages, TrialRequest

# Each further search of a line takes this share of the risk of the one before, so that the sum is bounded.
_SHARE_OF_NEXT_SEARCH = 0.2
_FAILURES_TO_STOP_STRIKING_ALL = 3
_NO_CLAIM = Claim(None, None, (), False, None, 0)


class SearchStudy(LineStudy):
    """With several steps, a few trials first find the likely edge and the weakest step. Where the agent can
    bear the fault at every step at once, the trials that certify holding strike them all. Otherwise the
    weakest is certified, and the others are tried."""

    def __init__(self, line: Line, context: WorkflowContext) -> None:
        super().__init__(line, context)
        self.objections: Callable[[], Mapping[Rung, str]] = dict
        """By level, the outcome of each `require` whose trials speak against it."""
        self._risk = 1 - context.campaign.confidence
        self._allowance = SharedBudget(0, ())
        self._least = 0
        self._searches: list[StepSearch] = []
        self._confirmed = -1
        self._is_stuck = False
        """It fails with every step struck, and no one step can be found to blame."""

    def grant(self, allowance: SharedBudget) -> None:
        self._allowance = allowance
        if self.is_over:
            self._procedure = Procedure(self._stages())

    def ask(self) -> TrialRequest | None:
        if request := super().ask():
            self._allowance.spend(self, self._least)
        return request

    def tell(self, request: TrialRequest, trial: Trial) -> None:
        for _ in range(sum(each.is_finished for each in request.recalled) - 1):  # The order was paid for.
            self._allowance.spend(self)
        super().tell(request, trial)

    @property
    def is_complete(self) -> bool:
        """Whatever its budget was, its claim stands."""
        return True

    @property
    def is_settled(self) -> bool:
        return self.is_over and (self._is_stuck or self._searches[-1].search.is_settled)

    @property
    def is_starved(self) -> bool:
        """It stopped because the trials that it was offered could certify nothing more."""
        return self.is_over and not self.is_settled

    @property
    def certifies_every_step(self) -> bool:
        hardest = self.line.rungs[-1]
        strikes_all = any(each.strikes_all for each in self._searches[-1:])
        return self.steps.is_plain(hardest) or (strikes_all and self.steps.can_strike_all(hardest))

    def _stages(self) -> Stages[None]:
        steps, rungs = self.steps, self.line.rungs
        if not self._searches:
            if not steps.learn_steps() and steps.movable(rungs[-1]):
                yield from self._try(next(rung for rung in rungs if steps.movable(rung)), FIRST)
                steps.learn_steps()
            if steps.is_plain(rungs[-1]):
                self._begin(FIRST, len(rungs), strikes_all=False)
            else:
                yield from self._scout()
        while not self._is_stuck and (yield from self._search_and_confirm()):
            pass
        self._allowance.release(self)
        # Every search gets an equal share first: finding where it breaks is cheap.
        search = self._searches[-1].search
        self._least = 0 if search.is_settled else search.claim().passes_needed + AUDIT_SPARE

    def _scout(self) -> Stages[None]:
        """Bisect the ladder at the first step, and again at any step that fails where that one passed."""
        steps, rungs = self.steps, self.line.rungs
        focus, where, seen, top = FIRST, FIRST, [FIRST], len(rungs)
        while True:
            passing = 0
            while passing < top:
                middle = (passing + top) // 2
                if (yield from self._try(rungs[middle], where)):
                    passing = middle + 1
                else:
                    top = middle
            if not top or (weak := (yield from steps.confirm(rungs[top - 1], skip=seen))) is None:
                break
            where, top = weak, top - 1
            focus = weak if is_single(weak) else focus
            seen.append(weak)
        if not is_single(where):  # Nothing can be shown of the levels at which every step fails unexplained.
            self._is_stuck = not top
            self._begin(focus, max(top, 1), strikes_all=True)
            return
        strikes_all = steps.can_strike_all(rungs[-1])
        if top and not steps.is_plain(rungs[top - 1]):
            strikes_all = (yield from steps.passes_together(rungs[top - 1])) or bool(
                steps.unexplained(rungs[top - 1])
            )
        self._begin(focus, len(rungs), strikes_all=strikes_all)
        if top and strikes_all and (whole := steps.everywhere(rungs[top - 1])):
            # These trials were fresh and are taken in their order, so they may settle bets.
            for result in steps.cell(rungs[top - 1], whole).sample.results:
                self._searches[-1].search.recall(top - 1, result, "hold")

    def _try(self, rung: Rung, placement: Placement) -> Stages[bool]:
        cell = self.steps.cell(rung, placement)
        yield [Series(cell, lambda: still_to_run(cell, 1))]
        return cell.reaches(self.target)

    def _search_and_confirm(self) -> Stages[bool]:
        """Whether there is more to search."""
        steps, rungs, current = self.steps, self.line.rungs, self._searches[-1]
        yield [current]
        if (rung := current.unexplained()) is not None:
            trials = min(current.pauses + 1, TRIALS_TO_LOCATE)
            weak = yield from steps.locate(rungs[rung], steps.sites(rungs[rung]), trials)
            together = steps.cell(rungs[rung], steps.everywhere(rungs[rung])).sure
            current.resume(current.focus if weak is None else weak)
            if weak is None and not any(together) and len(together) >= _FAILURES_TO_STOP_STRIKING_ALL:
                self._is_stuck = steps.varies(rungs[rung])
                if not self._is_stuck:
                    self._begin(current.focus, len(rungs), strikes_all=False)
            return True
        if (held := self._own_claim().holds_up_to) is None:
            return False
        searched = [each.focus for each in self._searches if not each.strikes_all]
        if current.strikes_all:
            searched.append(steps.everywhere(rungs[held]))
        if (weak := (yield from steps.confirm(rungs[held], skip=searched))) is None:
            self._confirmed = held
            return False
        self._confirmed = -1
        self._begin(weak if is_single(weak) else current.focus, held + 1, strikes_all=not is_single(weak))
        return True

    def _begin(self, focus: Site, levels: int, *, strikes_all: bool) -> None:
        number = len(self._searches)
        confidence = 1 - self._risk * _SHARE_OF_NEXT_SEARCH**number
        search = Search(levels, self.target, confidence, self.seed, one_sided=strikes_all)
        for level in range(levels):
            if cell := self.steps.cells[self.line.rungs[level]].get(focus):
                for result in cell.sample.results:
                    search.hint(level, result)
        self._searches.append(
            StepSearch(
                search,
                self.steps,
                focus,
                f"search {number + 1}" + ("" if strikes_all else f" {placement_text(focus)}".rstrip()),
                lambda: self._allowance.left_for(self, self._least),
                strikes_all=strikes_all,
            )
        )

    def _own_claim(self) -> Claim:
        return weakest_of(self._searches) if self._searches else _NO_CLAIM

    def claim(self) -> Claim:
        """Nothing holds beyond the level that was confirmed at the other steps."""
        claim = self._own_claim()
        if claim.holds_up_to is None or claim.holds_up_to <= self._confirmed or self.certifies_every_step:
            return claim
        held = self._confirmed if self._confirmed >= 0 else None
        return replace(claim, holds_up_to=held, certified=False, passes_needed=1)

    def _after_objections(self) -> Claim:
        """The claim, cut where the trials that a `require` added speak against it."""
        claim = self.claim()
        against = {self.line.rungs.index(rung): outcome for rung, outcome in self.objections().items()}
        held = -1 if claim.holds_up_to is None else claim.holds_up_to
        first = min(against, default=len(self.line.rungs))
        below = first - 1 if first else None
        if first <= held:
            dips = {index for index, outcome in against.items() if index <= held and outcome == "missed"}
            claim = replace(
                claim,
                holds_up_to=below,
                breaks_at=None if dips else claim.breaks_at,
                dips=tuple(sorted({*claim.dips, *dips})),
                certified=claim.certified and against[first] == "missed",
            )
        if claim.best_guess is not None and first <= claim.best_guess:
            claim = replace(claim, best_guess=below, passes_needed=0)
        return claim

    def certifying(self, level: int) -> Iterator[StepCell]:
        """The cells whose passes certify this level."""
        for search in self._searches:
            if search is self._searches[-1] or not search.strikes_all:
                yield from search.cells_for_holding(level)

    def evidence_at(self, rung: Rung) -> list[Trial]:
        """The trials at the weakest step, and those that struck every step."""
        if not self._searches:
            return self.trials_at(rung)
        focus = self._searches[-1].focus
        strikes_all = self._searches[-1].strikes_all
        placements = dict.fromkeys([focus, self.steps.everywhere(rung) if strikes_all else focus])
        cells = self.steps.cells[rung]
        return [trial for placement in placements if placement in cells for trial in cells[placement].trials]

    def weakest_at(self, rung: Rung) -> Site:
        """The step that has failed most often at this level or a milder one."""
        failures: dict[Site, int] = {}
        for each in self.line.rungs[: self.line.rungs.index(rung) + 1]:
            for site, cell in self.steps.singles(each).items():
                failures[site] = failures.get(site, 0) + cell.possible.count(False)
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
            dips=[level for index in claim.dips if (level := rungs[index]) is not None],
            best_guess=rung(claim.best_guess) if exercised else None,
            passes_needed=claim.passes_needed if exercised else None,
            points=[
                point(level, self.evidence_at(level), outcome(index), control_ms)
                for index, level in enumerate(rungs)
            ],
            coverage=coverage_of(
                self.steps,
                () if held is None else rungs[: held + 1],
                None if end is None else (end, self.weakest_at(end)),
                list(self.certifying(held)) if held is not None and claim.certified else (),
            ),
        )
