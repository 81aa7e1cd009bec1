from hardknock_chaos.results import RunResult, Scope, Trial
from hardknock_chaos.studies.lessons import book
from hardknock_chaos.studies.lessons.topics import Claim, Topic


def test_a_lesson_cites_a_sample_and_counts_every_trial_once(monkeypatch):
    def learned(run, passes, failures, known=()):
        trials = [
            Trial(id=f"t-{run}-{number}", purpose="probe", agent="a", task="t", verdict=verdict)
            for number, verdict in enumerate(["fail"] * failures + ["pass"] * passes)
        ]
        scope = Scope.model_construct(agent="a")
        topic = Topic("key", scope, "task", "live", [], [Claim("holds", "It copes.")], trials=trials)
        monkeypatch.setattr(book, "topics_of", lambda result: [topic])
        [lesson] = book.lessons_of(RunResult.model_construct(run=run), known)
        return book.merged(known[0], lesson) if known else lesson

    first = learned("r-1", 500, 3)
    resumed = learned("r-1", 600, 3, [first])
    later = learned("r-2", 100, 30, [resumed])
    counts = [(each.trials_for, each.trials_against) for each in (first, resumed, later)]
    assert counts == [(500, 3), (600, 3), (700, 33)]
    assert (len(later.cited), later.runs) == (2 * book.MOST_CITED, ["r-1", "r-2"])
