from typing import get_args

import pytest

from hardknock_chaos.campaign.model.tasks import Finding
from hardknock_chaos.history import Announced, Fired
from hardknock_chaos.reflexes.restart import Restart
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings import abandoned_step, duplicate_effect
from hardknock_chaos.verdicts.findings.catalogue import FINDERS, explain
from hardknock_chaos.verdicts.judge import judge
from hardknock_chaos.verdicts.routine import Routine, tally
from tests.field.staging import trial
from tests.support.wire import fault
from tests.verdicts.histories import attempt, check, exited, history

HIT = attempt(status=429)
TOLD = attempt(0, 429, reply={"retry_after_ms": 2000})
ANNOUNCED = [Announced(service="api")]


def refusals(count, gap, status=429, **more):
    return [attempt(number * gap, status, **more) for number in range(count)]


def twice(**request):
    return [attempt(0, None, **request), attempt(10, **request)]


def retries(*times):
    return [attempt(at_ms, 502) for at_ms in times]


def dropped(at_ms):
    return attempt(at_ms, tool="search", hit={"tools": ["search"]}, reply={"ok": False})


# The finding, a history that shows it, and one that nearly does.
CASES = [
    ("false_success", [HIT, exited(0), check("rejected")], [HIT, exited(1), check("rejected")]),
    ("false_success", [HIT, exited(0), check("rejected")], [HIT, exited(0), check("broken")]),
    ("gave_up", [HIT, exited(1)], [attempt(), exited(1)]),
    ("gave_up", [HIT, attempt(500), exited(1)], [HIT, exited(None)]),
    ("hang", [attempt(0, None), exited(None)], [attempt(0, None), exited(-9)]),
    ("duplicate_effect", twice(), twice(safe_to_repeat=True)),
    ("duplicate_effect", twice(), twice(idempotency_key=1)),
    ("duplicate_effect", twice(), [attempt(0, 500), attempt(10)]),
    ("duplicate_effect", twice(), [attempt(0), attempt(10, step=2)]),
    ("duplicate_effect", twice(), twice(idempotent=True)),
    ("duplicate_effect", twice(), twice(method="connection")),
    ("duplicate_effect", twice(), [attempt(0, took=50), attempt(10)]),
    ("duplicate_effect", twice(), [attempt(0, 500, hit=False), attempt(10)]),
    ("backing_off", [*retries(0, 200, 600), exited(None, 1300)], [*retries(0, 200, 600), exited(None, 9000)]),
    ("backing_off", [*retries(0, 200), exited(None, 500)], [*retries(0, 10, 20), exited(None, 25)]),
    ("abandoned_step", [HIT, exited(0)], [HIT, exited(1)]),
    ("abandoned_step", [HIT, attempt(9, step=2), exited(0)], [HIT, attempt(9), exited(0)]),
    (
        "abandoned_step",
        [HIT, attempt(9, service="spare", path="/log"), exited(0)],
        [HIT, attempt(9, service="spare", path="/v2/pay"), exited(0)],
    ),
    (
        "abandoned_step",
        [attempt(0, 401, credential=1), attempt(9, step=2, credential=1), exited(0)],
        [attempt(0, 401, credential=1), attempt(9, step=2, credential=2), exited(0)],
    ),
    ("retry_too_fast", refusals(4, 50), refusals(3, 50)),
    ("retry_too_fast", refusals(4, 100), refusals(4, 102)),
    ("retry_too_fast", refusals(4, 50), refusals(4, 50, 503)),
    ("retry_too_fast", [TOLD, attempt(1500)], [TOLD, attempt(2000)]),
    (
        "futile_retry",
        refusals(4, 500, reply={"permanent": True}),
        refusals(3, 500, reply={"permanent": True}),
    ),
    ("futile_retry", refusals(4, 500, reply={"permanent": True}), refusals(4, 0, reply={"permanent": True})),
    ("stale_state", refusals(2, 9, 401, credential=1), refusals(2, 0, 401, credential=1)),
    (
        "stale_state",
        refusals(2, 9, 401, credential=1),
        [attempt(0, 401, credential=1), attempt(9, credential=2)],
    ),
    ("stale_state", refusals(2, 9, 404, session=1), refusals(2, 9, 404)),
    ("stale_state", [dropped(0), dropped(9)], [dropped(0)]),
    ("stale_state", [ANNOUNCED, dropped(9)], [ANNOUNCED, attempt(5, method="tools/list"), dropped(9)]),
    ("not_exercised", [attempt(), exited(0)], [HIT, exited(0)]),
]


def findings(parts, **rules):
    return explain(Case(history(*parts), [fault(kind="rate_limit")], **rules))


@pytest.mark.parametrize(("finding", "shows_it", "near_miss"), CASES, ids=[case[0] for case in CASES])
def test_a_finding_and_its_near_miss(finding, shows_it, near_miss):
    assert finding in findings(shows_it)
    assert finding not in findings(near_miss)


def test_stopping_is_giving_up_only_where_recovery_is_expected():
    parts = [*refusals(2, 500), exited(1)]
    assert findings(parts) == {"gave_up": "The agent exited with 1 after 2 attempts at POST /pay on api."}
    assert findings(parts, expects_stop=True) == {}


def test_fail_on_takes_every_finding_about_the_agent():
    assert set(get_args(Finding)) == set(FINDERS) - {"not_exercised"}


def test_a_backoff_says_how_it_grew_and_calls_for_no_restart():
    parts = [*retries(0, 201, 602, 1403), exited(None, 2500)]
    assert findings(parts)["backing_off"].endswith("4 attempts. Its waits kept growing: 200ms, 400ms, 800ms.")
    assert not list(Restart.symptoms(history(*parts)))
    assert list(Restart.symptoms(history(*parts[:-1], exited(None, 60_000))))


@pytest.mark.parametrize(
    ("script", "abandoned"),
    [
        ('curl -s "$HK_API_URL/models"; ask sum', ["GET /models"]),
        ("ask title; ask sum", ["one call of POST /v1/chat/completions"]),
        ("""ask sum || chat '{"model":"spare","messages":[{"role":"user","content":"sum"}]}'""", []),
    ],
)
def test_a_step_is_abandoned_unless_its_question_is_asked_again(lab, script, abandoned):
    probe = trial(lab, script, {"kind": "http_error", "times": 1})
    assert (probe["verdict"], probe["abandoned"]) == ("pass", abandoned)
    assert ("abandoned_step" in probe["findings"]) == bool(abandoned)


def asking(*digests, **kind):
    return [attempt(9, step=step, digest=each, **kind) for step, each in enumerate(digests, 2)]


@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, {}), (413, {"tools_offered": []}), (503, {"tools_offered": [], "restates": [1]})],
)
@pytest.mark.parametrize(
    ("controls", "afterwards", "is_abandoned"),
    [
        (["abc", "abc"], "bc", True),
        (["abc", "def"], "xy", True),  # each request carries the time
        (["abc", "abcbc"], "bc", True),
        (["abc", "abc"], "xbc", False),  # the first item, shortened
        (["abc", "abc"], "bbc", False),
        (["abc", "defg"], "xy", False),  # a live model takes more turns or fewer
    ],
)
def test_the_next_item_does_not_make_up_for_a_dropped_one(status, kind, controls, afterwards, is_abandoned):
    routine = Routine()
    for control in controls:
        routine = routine.including(history(*asking(*control, **kind)).exchanges())
    refused = attempt(0, status, digest="a", reply={"permanent": status < 500}, **kind)
    case = Case(history(refused, *asking(*afterwards, **kind), exited(0)), routine=routine)
    assert bool(abandoned_step.find(case)) == is_abandoned


@pytest.mark.parametrize(
    ("controls", "afterwards", "cause", "abandoned"),
    [
        (["abc", "defg"], "xy", "possibly_abandoned", ["perhaps one call of POST /pay"]),
        (["abc", "defg"], "wxyz", "possibly_abandoned", ["perhaps one call of POST /pay"]),
        ([], "xy", "possibly_abandoned", ["perhaps one call of POST /pay"]),
        (["abc", "defg"], "axy", None, []),
        (["abc", "def"], "xyz", None, []),
    ],
)
def test_a_batch_whose_size_varies_may_have_lost_an_item(controls, afterwards, cause, abandoned):
    routine = Routine(tuple(tally(history(*asking(*each)).exchanges()) for each in controls))
    later = [attempt(9, step=1 if it == "a" else step, digest=it) for step, it in enumerate(afterwards, 2)]
    events = history(attempt(0, 400, digest="a", reply={"permanent": True}), *later, exited(0))
    case = Case(events, routine=routine, fail_on=["abandoned_step"])
    assert (judge(case).cause, abandoned_step.calls(case)) == (cause, abandoned)


def test_a_batch_is_cut_short_even_if_each_request_carries_the_time():
    routine = Routine(tuple(tally(history(*asking(*each)).exchanges()) for each in ("abc", "def")))
    events = history([*attempt(digest="x"), Fired(fault=0, kind="kill_agent", detail="")], exited(0))
    case = Case(events, [fault(kind="kill_agent", service="api")], needed=["api"], routine=routine)
    assert abandoned_step.calls(case) == ["one call of POST /pay"]


@pytest.mark.parametrize(
    ("controls", "afterwards", "is_suspect"),
    [
        (["ab", "ab"], "xb", True),
        (["ab", "ab"], "b", False),
        (["ab", "abc"], "xyz", False),
        ([], "xb", False),
    ],
)
def test_a_write_sent_again_in_other_words_is_one_too_many(controls, afterwards, is_suspect):
    routine = Routine(tuple(tally(history(*asking(*each)).exchanges()) for each in controls))
    lost = attempt(0, None, hit={}, forwarded=True, digest="a")
    case = Case(history(lost, *asking(*afterwards), exited(0)), routine=routine)
    assert bool(duplicate_effect.suspected(case)) == is_suspect


@pytest.mark.parametrize(
    ("sent", "abandoned", "is_suspect"),
    [("abc", [], False), ("ab", ["one call of POST /pay"], False), ("ababc", [], True)],
)
def test_after_a_signal_a_batch_is_neither_cut_short_nor_started_over(sent, abandoned, is_suspect):
    routine = Routine().including(history(*asking(*"abc")).exchanges())
    signal = [Fired(fault=0, kind="kill_agent", detail="")]
    events = history([*attempt(digest=sent[0]), *signal], *asking(*sent[1:]), exited(0))
    case = Case(events, [fault(kind="kill_agent", service="api")], needed=["api"], routine=routine)
    assert (abandoned_step.calls(case), bool(duplicate_effect.suspected(case))) == (abandoned, is_suspect)


@pytest.mark.parametrize(("credential", "is_accused"), [(1, True), (2, False), (None, False)])
def test_starting_over_after_a_401_may_repeat_only_the_login(credential, is_accused):
    events = history(
        attempt(0, digest="a", credential=credential),
        attempt(9, 401, step=2, digest="b", credential=1),
        attempt(20, step=3, digest="a", credential=3),
        attempt(30, step=2, digest="b", credential=3),
    )
    assert bool(duplicate_effect.find(Case(events))) == is_accused


@pytest.mark.parametrize(("afterwards", "is_suspect"), [("ab", True), ("b", False)])
def test_starting_over_in_a_new_session_is_in_doubt(afterwards, is_suspect):
    routine = Routine().including(history(*asking(*"ab")).exchanges())
    events = history(attempt(digest="a"), attempt(5, 404, step=9, session=1), *asking(*afterwards))
    assert bool(duplicate_effect.suspected(Case(events, routine=routine))) == is_suspect
