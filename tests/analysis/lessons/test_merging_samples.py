from hardknock_chaos.analysis.lessons import merging as book
from hardknock_chaos.analysis.lessons.topics import LessonClaim, Topic
from hardknock_chaos.results import RunResult, Scope, Trial


def test_a_lesson_cites_a_sample_and_counts_every_trial_once(monkeypatch):
    def learned(run, passes, failures, known=()):
        trials = [
            Trial(id=f"t-{run}-{number}", purpose="probe", agent="a", task="t", verdict=verdict)
            for number, verdict in enumerate(["fail"] * failures + ["pass"] * passes)
        ]
        scope = Scope.model_construct(agent="a")
        topic = Topic("key", scope, "task", "live", [], [LessonClaim("holds", "It copes.")], trials=trials)
        monkeypatch.setattr(book, "topics_of", lambda *_: [topic])
        [lesson] = book.lessons_of(RunResult.model_construct(run=run), known)
        return book.merged(known[0], lesson) if known else lesson

    first = learned("r-1", 500, 3)
    resumed = learned("r-1", 600, 3, [first])
    later = learned("r-2", 100, 30, [resumed])
    counts = [(each.trials_for, each.trials_against) for each in (first, resumed, later)]
    assert counts == [(500, 3), (600, 3), (700, 33)]
    assert (len(later.cited), later.runs) == (2 * book.MAX_CITED, ["r-1", "r-2"])
