"""The migration of format 1's lessons, which named no task and were about the first step alone."""

from collections.abc import Mapping, Sequence

from hardknock_chaos.analysis.lessons.merging import lesson_id, topic_for
from hardknock_chaos.analysis.lessons.topics import Topic
from hardknock_chaos.faults.registry import faults_from
from hardknock_chaos.results import Lesson, Trial
from hardknock_chaos.studies.coverage.placing import movable


def by_task(lesson: Lesson, runs: Mapping[str, Sequence[Trial]], first_task: str | None) -> list[Lesson]:
    """One lesson for each task on which a trial supports it. The first keeps the id.

    `runs` has the stored trials of its runs. The lessons of `first_task` keep the topic."""
    trials = {trial.id: trial for each in runs.values() for trial in each}
    tasks = tasks_of(lesson, trials)
    parts = []
    for task in tasks:
        own = {id for id in lesson.cited if id not in trials or trials[id].task == task}
        topic = lesson.topic if task == first_task else topic_for(lesson.topic, task)
        new_id = lesson_id(topic, lesson.kind, lesson.about)
        changes = {
            "lesson_id": lesson.lesson_id if task == tasks[0] else new_id,
            "topic": topic,
            "task": task,
            "claim": _scoped(lesson, [trials[id] for id in own if id in trials]),
            "evidence_for": [id for id in lesson.evidence_for if id in own],
            "evidence_against": [id for id in lesson.evidence_against if id in own],
        }
        part = lesson.model_copy(update=changes)
        parts.append(part if _is_of_one_task(lesson, runs) else _recounted(part, runs))
    return parts or [lesson]


def tasks_of(lesson: Lesson, trials: Mapping[str, Trial]) -> list[str]:
    cited = lesson.evidence_for or lesson.evidence_against
    return list(dict.fromkeys(trials[id].task for id in cited if id in trials))


def _bears_on(lesson: Lesson, trial: Trial) -> bool:
    is_alike = (trial.agent, trial.faults, trial.purpose) == (lesson.scope.agent, lesson.faults, "probe")
    return trial.id in lesson.cited or (is_alike and trial.judged and trial.faults_fired > 0)


def _is_of_one_task(lesson: Lesson, runs: Mapping[str, Sequence[Trial]]) -> bool:
    return len({trial.task for each in runs.values() for trial in each if _bears_on(lesson, trial)}) == 1


def _recounted(part: Lesson, runs: Mapping[str, Sequence[Trial]]) -> Lesson:
    """The lesson without the counts, runs and contradictions that came from other tasks."""
    assert part.task
    own = {
        run: [trial for trial in trials if trial.task == part.task and _bears_on(part, trial)]
        for run, trials in runs.items()
    }
    uncited = {}
    for run in part.uncited:
        rest = [trial for trial in own.get(run, ()) if trial.id not in part.cited]
        topic = Topic(None, part.scope, part.task, part.basis, [], trials=rest)
        if any(sides := topic.evidence(part.kind, part.about)):
            uncited[run] = (len(sides[0]), len(sides[1]))
    part = part.model_copy(update={"uncited": uncited, "runs": [run for run in part.runs if own.get(run)]})
    return part.model_copy(update={"contradicted": part.contradicted and part.trials_against > 0})


def _scoped(lesson: Lesson, trials: Sequence[Trial]) -> str:
    if lesson.kind != "holds" or lesson.claim not in ("It copes.", "It stops cleanly."):
        return lesson.claim
    expects_stop, faults = lesson.claim != "It copes.", faults_from(lesson.faults)
    services = {lesson.faults[index].get("service") for index in movable(faults, expects_stop)}
    # An agent that stops takes no later step, so its trials cannot tell whether it has any.
    has_more = expects_stop or any(
        (trial.steps.get(service, 0) if service else sum(trial.steps.values())) > 1
        for trial in trials
        for service in services
    )
    if services and has_more and not any(trial.placement for trial in trials):
        return f"{lesson.claim.removesuffix('.')} at its first step; later steps were not tried."
    return lesson.claim
