"""Why the agent failed, and what to change in it: the problems of any run, and their fixes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from hardknock_chaos.analysis.problems import AgentProblem, as_it_is, problems
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.reports.model import recipes, replays
from hardknock_chaos.reports.model.blocks import (
    Block,
    LabelledLine,
    Lines,
    Paragraph,
    ProblemEntry,
    ProblemList,
    Rank,
    Section,
)
from hardknock_chaos.reports.wording import advice
from hardknock_chaos.reports.wording import problems as wording
from hardknock_chaos.reports.wording.phrases import show_command
from hardknock_chaos.reports.wording.task_sets import has_a_name
from hardknock_chaos.results import Recipe, RunResult, Trial

Numbered = Sequence[tuple[int, AgentProblem]]
_ON_THE_FIRST_SCREEN = 4
_IN_BRIEF, _GRAVE_IN_BRIEF = 6, 20
_TITLES: dict[Rank, str] = {"evidence": "More problems", "appendix": "Other failures"}


@dataclass(frozen=True)
class Problems:
    """A run's problems, by how prominent they are."""

    result: RunResult
    ranked: dict[Rank, Numbered]

    @property
    def leading(self) -> list[AgentProblem]:
        return [problem for _, problem in self.ranked["answer"]]

    @property
    def all(self) -> list[AgentProblem]:
        return [problem for numbered in self.ranked.values() for _, problem in numbered]

    def blocks(self) -> list[Block]:
        """The leading ones."""
        if not self.leading:
            return []
        rest = self.all[len(self.leading) :]
        more = [Paragraph(f"And, further down, {wording.tally(rest)}.")] if rest else []
        if self.ranked["appendix"]:
            more = [
                Paragraph(f"And {wording.tally(rest)}: `{show_command(self.result.run)}` lists them all.")
            ]
        return [self._list("answer"), *more]

    def fixes(self, rank: Rank = "answer") -> Iterator[Block]:
        """Recipes and advice. Problems that the same words or lines would mend share them."""
        is_numbered = len(self.all) > 1
        wanted = [(number, fix) for number, each in self.ranked[rank] for fix in self._fixes(each)]
        for own in grouped(wanted, lambda it: it[1].change if isinstance(it[1], Recipe) else it[1]).values():
            numbers = wording.in_a_row(list(dict.fromkeys(str(number) for number, _ in own)))
            label, fix = f"Fix {numbers}" if is_numbered else "Fix", own[0][1]
            yield recipes.change(fix, label) if isinstance(fix, Recipe) else Lines([LabelledLine(label, fix)])
        for _, problem in self.ranked[rank]:
            for said in advice.verified(problem)[:1]:  # It must not read as said of the fix above it.
                yield Lines([LabelledLine("Verified", f"As a reflex, {said}", "supported")])

    def sections(self) -> Iterator[Section]:
        """Those that do not lead, with their fixes."""
        for rank, title in _TITLES.items():
            if self.ranked[rank]:
                yield Section("problems", title, rank, [self._list(rank), *self.fixes(rank)])

    @cached_property
    def _usual_steps(self) -> dict[tuple[str, str], dict[str, int]]:
        """By agent and task, those of its first success with no fault."""
        plain = (each for each in reversed(self.result.trials) if each.profile is None and not each.mutant)
        return {(each.agent, each.task): each.steps for each in plain if each.succeeded}

    @cached_property
    def _has_rivals(self) -> bool:
        return len({each.agent for each in self.result.trials if not each.mutant}) > 1

    def _list(self, rank: Rank) -> ProblemList:
        return ProblemList([self._entry(number, each) for number, each in self.ranked[rank]])

    def _entry(self, number: int, problem: AgentProblem) -> ProblemEntry:
        first = problem.examples[0]
        steps = self._usual_steps.get((first.agent, first.task), {})
        names = [self._has_rivals and first.agent, has_a_name(first.subject_task) and first.task]
        return ProblemEntry(
            number=number,
            title=wording.title(problem, steps, " / ".join(name for name in names if name)),
            cause=wording.cause(problem),
            trial=first.id,
            trials=[each.id for each in problem.trials],
            is_grave=problem.harm != "failure",
        )

    def _fixes(self, problem: AgentProblem) -> Iterator[Recipe | str]:
        own = self._recipes(problem)
        yield from filter(None, own)
        if not (own and all(own)):
            general = advice.advice(problem, [each.name for each in self.result.services if each.writes])
            yield f"For the other calls: {general}" if any(own) else general

    def _recipes(self, problem: AgentProblem) -> list[Recipe | None]:
        ids = {each.id for each in problem.trials}
        return [each.recipe for each in self.result.findings if ids.intersection(each.trials)]


def of_run(result: RunResult) -> Problems:
    """Those behind the decision lead. Any other failure is a result, and comes later."""
    deciding, others = _trials(result)
    first = problems(result, deciding)
    ranked: dict[Rank, list[tuple[int, AgentProblem]]] = {"answer": [], "evidence": [], "appendix": []}
    for at, problem in enumerate([*first, *problems(result, others)]):
        is_brief = at < (_IN_BRIEF if problem.harm == "failure" else _GRAVE_IN_BRIEF)
        # A gate's other failures are mostly those that its baseline has too.
        rank: Rank = "evidence" if is_brief and (at < len(first) or not result.gate) else "appendix"
        ranked["answer" if at < min(len(first), _ON_THE_FIRST_SCREEN) else rank].append((at + 1, problem))
    return Problems(result, dict(ranked))


def _trials(result: RunResult) -> tuple[list[Trial], list[Trial]]:
    """The trials that the decision rests on, and the others in which the agent may have failed."""
    if result.kind == "against":
        records = (it for each in result.candidates for it in each.comparisons if it.outcome == "harms")
        lost = {pair.treated for each in records for pair in each.pairs if pair.gain == -1}
        return [each for each in result.trials if each.id in lost], []
    if result.kind == "replay":
        return [each for each in [replays.replayed(result)] if each and not each.mutant], []
    own = as_it_is(result)
    if result.kind == "verify":
        return [each for each in own if each.purpose == "control"], []
    missed = {(it.agent, it.task, it.profile) for it in result.requirements if it.outcome == "missed"}
    if not (result.gate or missed):
        return own, []
    screened = result.gate.conditions if result.gate else []
    worse = [each.condition for each in screened if each.outcome in ("regressed", "unknown")]

    def decides(trial: Trial) -> bool:
        key = trial.agent, trial.subject_task, trial.profile
        return key in missed or any(
            (it.agent, it.task, it.profile) == key and it.levels == trial.levels for it in worse
        )

    parts = grouped((each for each in own if each.verdict == "fail"), decides)
    return parts.get(True, []), parts.get(False, [])
