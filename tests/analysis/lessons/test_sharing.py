from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

from hardknock_chaos.analysis.lessons import merging
from hardknock_chaos.analysis.lessons.sharing import joined, with_imported
from hardknock_chaos.analysis.lessons.topics import LessonClaim, Topic
from hardknock_chaos.results import Lesson, RunResult, Scope, Trial
from hardknock_chaos.results.lessons import SeenError

SCOPE = Scope(agent="a")
BLANK = Lesson(lesson_id="l-1", topic="1", kind="holds", scope=SCOPE, basis="live", condition="", claim="")
ids = st.lists(st.sampled_from("abcd"), max_size=3)
counts = st.tuples(st.integers(0, 2), st.integers(0, 2))
fields = {
    "lesson_id": st.sampled_from(["l-1", "l-2"]),
    "evidence_for": ids,
    "evidence_against": ids,
    "uncited": st.dictionaries(st.sampled_from("rs"), counts),
    "claim": st.sampled_from(["It copes.", "It fails.", "It copes at 1 step."]),
    "patch": st.sampled_from([None, "+key=1", "+key="]),
    "patch_notes": st.sampled_from([[], ["redacted"]]),
    "errors": st.lists(st.sampled_from([SeenError(source="agent", text=text) for text in "abcdefghi"])),
    "contradicted": st.booleans(),
    "stale": st.booleans(),
}
files = st.lists(st.fixed_dictionaries(fields).map(lambda each: BLANK.model_copy(update=each)), max_size=2)


@settings(max_examples=40, deadline=None)
@given(files, files, files)
def test_merging_is_idempotent_commutative_and_associative(a, b, c):
    assert joined([*joined(a), *a]) == joined(a)
    assert joined(a + b) == joined(b + a)
    assert joined(joined(a + b) + c) == joined(a + joined(b + c))


class Folder:
    """The lessons of one evidence folder, and the trials that really ran there."""

    def __init__(self, name):
        self.name, self.own, self.imported, self.runs = name, [], [], {}

    def run(self, number, passes, failures):
        """A number that it has had before resumes that run."""
        trials = self.runs.setdefault(run := f"r-{self.name}{number}", [])
        for verdict in ["fail"] * failures + ["pass"] * passes:
            trials.append(
                Trial(id=f"{run}-{len(trials)}", purpose="probe", agent="a", task="t", verdict=verdict)
            )
        topic = Topic("key", SCOPE, "t", "live", [], [LessonClaim("holds", "It copes.")], trials=trials)
        with mock.patch.object(merging, "topics_of", lambda *_: [topic]):
            fresh = merging.lessons_of(RunResult.model_construct(run=run), self.own)
        self.own = list(map(merging.merged, self.own, fresh)) or fresh

    def take(self, other):
        self.imported = joined(self.imported + other.known())

    def known(self):
        return with_imported(self.own, self.imported)


place = st.integers(0, 2)
runs = st.tuples(place, st.integers(0, 1), st.sampled_from([1, 15, 30]), st.sampled_from([0, 2, 25]))


@settings(max_examples=40, deadline=None)
@given(st.lists(runs | st.tuples(place, place), max_size=8))
@example([(0, 0, 15, 2), (1, 0), (1, 0, 30, 0), (0, 1), (0, 0, 30, 25), (2, 0), (0, 0, 1, 0), (0, 2)])
def test_every_trial_counts_once_however_files_go_round(steps):
    folders = [Folder(name) for name in "abc"]
    folders[0].run(0, 1, 0)
    for at, *step in steps:
        folders[at].run(*step) if step[1:] else folders[at].take(folders[step[0]])
    for at in (1, 2, 0, 1, 2):
        folders[at].take(folders[at - 1])
    verdicts = [trial.verdict for each in folders for trials in each.runs.values() for trial in trials]
    for folder in folders:
        [lesson] = folder.known()
        assert (lesson.trials_for, lesson.trials_against) == (verdicts.count("pass"), verdicts.count("fail"))
        assert lesson.trials_elsewhere == len(verdicts) - sum(map(len, folder.runs.values()))
        assert lesson.imported == (not folder.runs)


def test_opposite_claims_from_two_folders_contradict_each_other():
    breaks = BLANK.model_copy(update={"lesson_id": "l-2", "kind": "breaks"})
    other = breaks.model_copy(update={"lesson_id": "l-3", "topic": "3"})
    assert [each.contradicted for each in with_imported([BLANK], [breaks, other])] == [True, True, False]


def test_a_file_cannot_reword_a_lesson_that_was_learned_here():
    own = BLANK.model_copy(update={"patch": "+mine", "evidence_for": ["a"]})
    theirs = own.model_copy(update={"patch": "+something else", "evidence_for": ["b"], "stale": True})
    [lesson] = with_imported([own], [theirs])
    assert (lesson.patch, lesson.stale, lesson.trials_for, lesson.cited_elsewhere) == (
        "+mine",
        False,
        2,
        ["b"],
    )
