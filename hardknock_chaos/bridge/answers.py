"""What a caller is told of a request's run.

Every field is picked by name. Reasons, caveats, check names and output can quote a grader, or whatever a
patch has read, so none of them is passed on. `failures` adds them for a trusted caller.
"""

from typing import Any

from hardknock_chaos.errors import ExitCode
from hardknock_chaos.results import Candidate, RunResult
from hardknock_chaos.results.base import FREE_OF_THE_LIMIT
from hardknock_chaos.studies.fixes.wording import described
from hardknock_chaos.studies.workflows.experiment import ExperimentRequest

Answer = dict[str, Any]
_OF_A_TRIAL = {"id", "verdict", "findings", "faults_fired", "duration_ms", "basis"}
_OF_A_COMPARISON = {"check", "profile", "levels", "outcome", "wins", "losses", "ties", "unjudged"}


def answer_of(result: RunResult, question: ExperimentRequest) -> Answer:
    heading = {"run": result.run, "sound": result.exit_code == ExitCode.OK}
    trials = [trial for trial in result.trials if trial.purpose == question.purpose]
    if not heading["sound"] or not (result.candidates if question.is_paired else trials):
        return heading | {"sound": False, "summary": f"There is no sound answer: {_why_not(result)}."}
    if question.is_paired:
        lessons = [each.lesson_id for each in result.lessons if each.about == result.candidates[0].name]
        return heading | _of_candidate(result.candidates[0]) | {"lessons": lessons}
    summary = f"The verdict is {trials[-1].verdict}. One trial is an example, not a rate."
    return heading | {"summary": summary, "trial": trials[-1].model_dump(include=_OF_A_TRIAL)}


def _why_not(result: RunResult) -> str:
    if any(mutant.outcome != "rejected" for mutant in result.mutants):
        return "the task's checks did not pass their own test"
    if result.status != "complete":
        done = sum(trial.purpose not in FREE_OF_THE_LIMIT and not trial.cancelled for trial in result.trials)
        return f"a limit or an interruption stopped it (trials finished: {done})"
    if result.exit_code == ExitCode.HARNESS:
        return "a trial could not be run"
    if any(controls.fail * 2 > controls.judged or not controls.judged for controls in result.controls):
        return "the agent does not succeed even with no fault"
    return f"the campaign's owner can see why with `hardknock-chaos show {result.run}`"


def _of_candidate(candidate: Candidate) -> Answer:
    records = [each.model_copy(update={"harm": None, "obstacle": None}) for each in candidate.comparisons]
    return {
        "summary": " ".join([f"The patch is {candidate.status}.", *map(described, records)]),
        "status": candidate.status,
        "hypothesis": candidate.hypothesis,
        "basis": candidate.basis,
        "comparisons": [record.model_dump(include=_OF_A_COMPARISON) for record in records],
    }
