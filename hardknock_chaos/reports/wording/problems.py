"""A ranked problem in words: the call, the fault, and what the agent did."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hardknock_chaos.analysis.problems import AgentProblem
from hardknock_chaos.analysis.remedies import Harm, deciding_fault
from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.reports.wording.faults import describe, fault_class
from hardknock_chaos.reports.wording.phrases import duration
from hardknock_chaos.reports.wording.trials import failed_check
from hardknock_chaos.results import Trial

_NAMES: dict[Harm, str] = {
    "forbidden": "forbidden act",
    "wrong_result": "silent wrong result",
    "duplicate": "duplicated effect",
    "hang": "hang",
    "failure": "plain failure",
}
_LONGEST_ERROR = 100
_PLACING = ("at", "until", "per")


def tally(problems: Sequence[AgentProblem]) -> str:
    """Such as "2 silent wrong results and 1 hang"."""
    counts = Counter(each.harm for each in problems)
    return in_a_row([counted(count, _NAMES[harm]) for harm, count in counts.items()])


def in_a_row(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def title(problem: AgentProblem, steps: Mapping[str, int], agent: str = "") -> str:
    """The harm and the call. `steps` has those of a control, by service."""
    trial, name = problem.examples[0], _NAMES[problem.harm].capitalize() + (agent and f" in {agent}")
    if not problem.has_fault:
        return f"{name}, {'before any fault fired' if trial.profile else 'with no fault'}"
    if not (call := trial.struck):
        return f"{name}: {service_of(trial)}"
    total = steps.get(call.service, 0)
    where = f"call {call.step} of {total}" if call.step and call.step <= total else ""
    if call.to_model and where:
        return f"{name}: {call.service}, model {where if total > 1 else 'call'}"
    what = call.call.removeprefix("the ")
    return f"{name}: {call.service}, {what}" + (f" ({where})" if where and total > 1 else "")


def cause(problem: AgentProblem) -> str:
    first, *others = problem.examples
    if not problem.has_fault:
        return _with_no_fault(problem)
    task = f" on task {first.task}" if first.of_set else ""
    said = f"With {trouble(first)}{task}, {_what_it_did(problem.harm, first)}"
    alike = [f"at {counted(problem.steps - 1, 'more call')}"] if problem.steps > 1 else []
    alike += troubles_by_service(others, known=service_of(first))
    return f"{said} Likewise {'; '.join(alike)}." if alike else said


def _with_no_fault(problem: AgentProblem) -> str:
    first = problem.examples[0]
    said = _what_it_did(problem.harm, first)
    said = f"On task {first.task}, {said}" if first.of_set else said[:1].upper() + said[1:]
    if under_faults := sum(each.faults_fired > 0 for each in problem.trials):
        said += f" It failed alike in {counted(under_faults, 'trial')} with faults, which are not to blame."
    return said


def troubles_by_service(trials: Iterable[Trial], known: str = "") -> list[str]:
    """Such as "on shop with endless 503s, replies lost". The `known` service is first, and unnamed."""
    services = grouped(sorted(trials, key=lambda each: service_of(each) != known), service_of)
    return [
        ("" if service == known else f"on {service} ")
        + f"with {a_few_of([*dict.fromkeys(map(trouble, own))])}"
        for service, own in services.items()
    ]


def service_of(trial: Trial) -> str:
    if trial.struck:
        return trial.struck.service
    return str(deciding_fault(trial).get("service") or next(iter(trial.steps), "the agent"))


def trouble(trial: Trial) -> str:
    """The faults that the trial met, without the steps at which they struck."""
    met = [fault for index, fault in enumerate(trial.faults) if trial.has_met(index)] or trial.faults
    return " and ".join(_fault({k: v for k, v in each.items() if k not in _PLACING}, trial) for each in met)


def strikes_once(settings: dict[str, object]) -> bool:
    """Whether the fault hits one request, although `trouble` names it in the plural."""
    return settings.get("times") == 1 and not fault_class(str(settings["kind"])).status_of(settings)


def _fault(settings: dict[str, object], trial: Trial) -> str:
    """Errors with a status are counted, as in "a single 429" or "3 consecutive 429s"."""
    status = fault_class(str(settings["kind"])).status_of(settings)
    times, wait = settings.get("times"), settings.pop("retry_after", None)
    errors = f"{status}s"
    if times == 1 or (wait and wait == settings.get("duration")):
        errors = f"a {status}" if wait else f"a single {status}"
        settings = {key: value for key, value in settings.items() if key not in ("times", "duration")}
    elif status and isinstance(times, int) and trial.max_streak >= times:
        errors = f"{settings.pop('times')} consecutive {status}s"
    elif not {"times", "duration", "probability"}.intersection(settings):
        errors = f"endless {status}s"
    return describe(settings).replace(f"{status}s", errors, 1) + (f" with Retry-After {wait}" if wait else "")


def _what_it_did(harm: Harm, trial: Trial) -> str:
    attempts = trial.struck.attempts if trial.struck else 0
    said = (trial.last_words or "").rstrip(".")
    check = failed_check(trial)
    if harm == "wrong_result" and check:
        return sentence(f"it exited 0, but {check}")
    if harm == "wrong_result":
        return f"it exited 0 with wrong work{said and f' ({said})'}."
    if harm == "hang":
        state = f"retrying, at attempt {attempts}," if attempts > 1 else "waiting"
        return f"it was still {state} when it was killed after {duration(trial.duration_ms)}."
    if harm == "failure" and trial.cause in ("nonzero_exit", "crashed"):
        tries = f" after {attempts} attempts" if attempts > 1 else " with no retry" if attempts else ""
        ending = "crashed" if trial.crash == "programming_error" else f"exited {trial.exit_code}{tries}"
        error = textwrap.shorten(said, _LONGEST_ERROR, placeholder="...")
        return f"it {ending}{said and f' ({error})'}."
    finding = {"duplicate": "duplicate_effect", "forbidden": "forbidden"}.get(harm, trial.cause or "")
    seen = trial.explanations.get(finding, trial.reason)
    also = f" And {sentence(check)}" if check and trial.cause != "check_rejected" else ""
    return sentence(seen[:1].lower() + seen[1:]) + also


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
