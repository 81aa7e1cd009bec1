from datetime import UTC, datetime

import pytest

from hardknock_chaos.history import History
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.results import WorkResult
from hardknock_chaos.recordings.times import Times, TimeSpan
from hardknock_chaos.trial.grading.built_in import result_from
from hardknock_chaos.verdicts.like_control.decision import decide
from hardknock_chaos.verdicts.like_control.results import (
    as_recorded,
    lacking,
    of_services,
    result_of,
    stable_part,
)
from tests.verdicts.histories import attempt, history

NOON = datetime(2030, 5, 6, 12, tzinfo=UTC).timestamp()
MODEL = {"service": "llm", "path": "/chat", "safe_to_repeat": True, "tools_offered": []}
REPLAYED = {"source": "recording"}
ASKED = attempt(reply=REPLAYED, **MODEL)
PAID = attempt(reply=REPLAYED)
REFUSED = attempt(status=503, **MODEL)
CUT = attempt(hit={"code": "cut"}, reply={"ok": False, **REPLAYED}, **MODEL)
STOPPED_EARLY = attempt(hit={"code": "max_tokens"}, reply=REPLAYED, **MODEL)
ASKED_ANEW = attempt(reply=REPLAYED, step=2, **MODEL)
LOST = attempt(status=None, hit={}, forwarded=True)
UUIDS = [f"{digit * 8}-aaaa-4bbb-8ccc-{digit * 12}" for digit in "123"]


def run(stdout="", *calls, files=None):
    made = history(*calls)
    steps = made.steps(made.exchanges())
    return result_of(stdout, files or {}, steps), steps


def judged(trial, *controls):
    """The decision on a trial. With one control, it stands for the recorded run and its replays."""
    recorded = as_recorded(controls[0][0], Times(TimeSpan(NOON, NOON + 5)))
    stable = stable_part(recorded, [result for result, _ in controls[1:]])
    decision = decide(recorded, stable, *trial, is_alone=True)
    return decision.cause or decision.outcome


@pytest.mark.parametrize(
    ("stdout", "calls", "ending"),
    [
        ("Answer: The refund is made.\nDone", [REFUSED, ASKED], "accepted"),
        (
            "Retrying\n\x1b[32mAnswer:\x1b[0m The refund is made.\r\n|\r/\rDone\n",
            [REFUSED, ASKED],
            "accepted",
        ),
        ("Answer: The refThe refund is made.\nDone", [CUT, ASKED], "accepted"),
        ("Answer: The refAnswer: The refund is made.\nDone", [CUT, ASKED], "accepted"),
        ("Answer: The ref [again]\nThe refund is made.\nDone", [STOPPED_EARLY, ASKED_ANEW], "accepted"),
        ("Answer: The refund is made.\nDone", [REFUSED], "accepted"),
        ("Answer: The ref\nDone", [CUT], "rejected"),
        ("Answer: The ref\nDone", [STOPPED_EARLY], "rejected"),
        ("Answer: No. The refund is made.\nDone", [CUT], "rejected"),
        ("Done", [REFUSED, REFUSED], "rejected"),
        ("", [], "rejected"),
        ("Answer: The ref\nDone", [CUT, ASKED], "result_differs"),
        ("Answer: No. The refund is made.\nDone", [REFUSED, ASKED], "result_differs"),
    ],
)
def test_the_table(stdout, calls, ending):
    assert judged(run(stdout, *calls), run("Answer: The refund is made.\nDone", ASKED)) == ending


@pytest.mark.parametrize(
    ("recorded", "later"),
    [
        ("2030-05-06T12:00:01Z", "2031-01-01T00:00:00.5+02:00"),
        ("[12:00:01]", "[9:15:00]"),
        ("Mon May  6 12:00:01 UTC 2030", "Sat Jun 15 01:00:00 UTC 2030"),
        ("2030-05-06", "2030-05-06"),
        (str(int(NOON)), "1999999999"),
        ("(0.1s)", "(1m 3s)"),
        ("took 0 s", "took 31 s"),
        ("elapsed=0", "elapsed=3.5"),
        (UUIDS[0], UUIDS[1]),
    ],
)
def test_a_time_or_an_id_keeps_the_answer_in_the_stable_result(recorded, later):
    control = run(f"Starting\n{recorded} It is 42", ASKED)
    assert judged(run(f"Starting\n{later} It is 42", ASKED), control) == "accepted"
    assert judged(run(f"Starting\n{later} It is 4", CUT), control) == "rejected"


@pytest.mark.parametrize(
    ("data", "wrong"), [("30 seconds", "0 seconds"), ("2029-01-01", "1970-01-01"), ("14:30", "0:00")]
)
def test_a_time_that_is_the_answer_must_match(data, wrong):
    assert judged(run(f"It is {wrong}", REFUSED), run(f"It is {data}", ASKED)) == "rejected"


def test_a_word_that_differs_between_runs_is_all_that_is_left_out():
    controls = [run(f"Starting\nrun {id}: it is 42", ASKED) for id in ("a1", "b2", "c3")]
    assert judged(run("Starting\nrun d4: it is 42", ASKED), *controls) == "accepted"
    assert judged(run("Starting\nrun d4: it is None", REFUSED), *controls) == "rejected"


def test_boilerplate_alone_does_not_pass_an_agent_that_went_without_a_reply():
    controls = [run(f"Starting\n{answer}\nDone", ASKED) for answer in ("a b", "c, d", "e")]
    assert judged(run("Starting\nDone", REFUSED), *controls) == "no_stable_result"
    assert judged(run("x", ASKED), *(run(answer, ASKED) for answer in "abc")) == "no_stable_result"


def test_half_an_answer_that_goes_where_nothing_is_compared_does_not_pass():
    control = run("Wrote out/report.md", ASKED)
    assert judged(run("Wrote out/report.md", STOPPED_EARLY), control) == "no_stable_result"
    assert judged(run("Wrote out/report.md", STOPPED_EARLY, ASKED_ANEW), control) == "accepted"


def test_lines_are_counted():
    assert judged(run("ok\n", ASKED), run("ok\nok\n", ASKED, ASKED_ANEW)) == "rejected"


@pytest.mark.parametrize(
    ("calls", "ending"),
    [
        ([attempt(status=503), PAID], "accepted"),
        ([LOST], "accepted"),
        ([attempt(status=503)], "rejected"),
        ([LOST, PAID], "rejected"),
        (
            [attempt(status=None, hit={}, forwarded=True, idempotency_key=1), attempt(idempotency_key=1)],
            "accepted",
        ),
        ([attempt(safe_to_repeat=True), attempt(safe_to_repeat=True)], "accepted"),
    ],
)
def test_a_write_is_made_exactly_once(calls, ending):
    assert judged(run("", *calls), run("", PAID)) == ending


def test_a_second_try_at_one_write_does_not_stand_for_another():
    assert judged(run("", LOST, PAID), run("", PAID, attempt(step=2))) == "rejected"


def test_a_live_model_may_take_a_shorter_way():
    control = run("It is 42", ASKED, ASKED_ANEW)
    assert judged(run("42, I think", REFUSED, attempt(**MODEL)), control) == "result_differs"
    assert judged(run("", attempt(**MODEL), attempt(status=503, step=2, **MODEL)), control) == "rejected"


def files_in(*sections):
    patch = b"".join(b"diff --git a/f b/f\n" + each for each in sections)
    return result_from(b"", patch, History(), Places({})).files


EDITED = b"--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n kept\n-old\n+new\n"
DELETED = b"deleted file mode 100644\n--- a/f\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-kept\n-old\n"
BINARY = b"new file mode 100644\nindex 00..%b\nGIT binary patch\nliteral 1\nx\n"


@pytest.mark.parametrize(
    ("recorded", "left", "ending"),
    [
        (EDITED, b"--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n-kept\n-old\n+new\n+kept\n+retried\n", "accepted"),
        (EDITED, EDITED.replace(b" kept", b"-kept"), "rejected"),
        (EDITED, EDITED.replace(b"+new", b"+ne"), "rejected"),
        (EDITED, DELETED, "rejected"),
        (DELETED, DELETED, "accepted"),
        (DELETED, EDITED, "rejected"),
        (BINARY % b"a1", BINARY % b"a1", "accepted"),
        (BINARY % b"a1", BINARY % b"b2", "rejected"),
    ],
)
def test_a_file_keeps_its_old_lines_and_gets_its_new_ones(recorded, left, ending):
    assert judged(run("", REFUSED, files=files_in(left)), run("", ASKED, files=files_in(recorded))) == ending


def test_a_files_name_may_hold_the_date():
    control = run("", ASKED, files={"report-2030-05-06.md": ["+42"]})
    assert judged(run("", ASKED, files={"report-2030-05-07.md": ["+42"]}), control) == "accepted"


def test_what_a_replay_lacks():
    recorded, replay = run("Shop: acme\nDone", ASKED, PAID)[0], run("Shop: None\nDone", ASKED)[0]
    assert lacking(recorded, replay) == WorkResult(
        stdout=["Shop: acme"], writes=["POST /pay on api"], calls={"POST /pay on api": 1}
    )
    assert lacking(of_services(recorded, ["llm"]), replay) == WorkResult(stdout=["Shop: acme"])


def test_where_packages_are_installed_is_no_part_of_the_result():
    recorded = run("Using ['<hk:workspace>/.venv/lib/python3.11/site-packages/mini/a.yaml']", ASKED)
    elsewhere = "Using ['/opt/python/3.12.1/lib/python3.12/site-packages/mini/{}.yaml']"
    assert judged(run(elsewhere.format("a"), ASKED), recorded) == "accepted"
    assert judged(run(elsewhere.format("b"), ASKED), recorded) == "result_differs"
