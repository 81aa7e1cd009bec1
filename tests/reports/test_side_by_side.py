"""Two trials side by side: what counts as a difference, and how it is told."""

import io
from dataclasses import replace

import pytest

from hardknock_chaos.common.incidental import without_incidentals
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Checked, Fired
from hardknock_chaos.reports.model.side_by_side import ComparedTrial, FoldedSteps, side_by_side
from hardknock_chaos.reports.terminal.layout import render
from hardknock_chaos.reports.terminal.side_by_side import side_by_side_blocks
from tests.reports.samples import FAILED, result
from tests.verdicts.histories import attempt, exited, history

RUN = result()
PASSED = FAILED.model_copy(update={"id": "t-00000000beef", "verdict": "pass", "cause": None, "reason": ""})


def read(step, path, at_ms=None, **more):
    asked = {"method": "GET", "safe_to_repeat": True, "digest": path, "gist": "empty", **more}
    return attempt(step * 10 if at_ms is None else at_ms, step=step, path=path, **asked)


def pay(step, gist="5", **more):
    return attempt(step * 10, step=step, **{"digest": gist, "gist": gist, **more})


def compared(ours, theirs, *, codes=(0, 0), trials=(FAILED, PASSED), texts=(b"", b""), **options):
    sides = zip(trials, (ours, theirs), codes, texts, strict=True)
    return side_by_side(
        *(
            ComparedTrial(trial, Artifacts(history(*steps, exited(code)), text, b"", b""), RUN)
            for trial, steps, code, text in sides
        ),
        **options,
    )


def marks(found):
    return {each.kind: each.text for each in found.marks}


def test_retries_order_ids_and_times_are_no_difference():
    ours = [
        attempt(step=-1, housekeeping=True, method="ping"),
        read(1, "/b"),
        read(2, "/a", status=503, hit=False),
        read(2, "/a", attempt=2),
        read(3, "/orders/17"),
        pay(4, digest="with one uuid", status=429, hit=False),
        pay(5, "made up anew", resembles=4),
    ]
    theirs = [
        read(1, "/a", 900),
        read(2, "/b", 905),
        read(3, "/orders/18", 990),
        pay(100, digest="with another"),
    ]
    texts = b"a\nat 127.0.0.1:4001 in 0.31s\n", b"at 127.0.0.1:53112 in 12.5s\na\n"
    found = compared(ours, theirs, trials=(PASSED, PASSED.model_copy(update={"id": "t-1"})), texts=texts)
    assert (found.differs, found.marks) == (False, [])
    assert found.notes == ["No difference was found, apart from retries, ids, ports, paths and times."]


LOST = {"status": None, "hit": {}, "forwarded": True}
USUAL = [read(1, "/items/1"), read(2, "/items/2"), pay(3), read(4, "/done")]


@pytest.mark.parametrize(
    ("ours", "code", "said"),
    [
        (
            [read(1, "/items/1", status=503)],
            1,
            "gave up step 1 of api (GET /items/1) after 1 attempt, and exited 1",
        ),
        ([read(1, "/items/1", status=503), *USUAL[1:]], 0, "after 1 attempt, and went on"),
        ([read(1, "/items/1", status=503)], None, "it was still at step 1 of api (GET /items/1)"),
        (
            [read(1, "/items/2"), pay(2), read(3, "/done")],
            0,
            "failing trial it skipped step 1 of api (GET /items/1)",
        ),
        (USUAL[:2], 0, "it ended before step 3 of api (POST /pay) and 1 more call"),
        ([*USUAL[:2], pay(3, **LOST), pay(3, attempt=2), USUAL[3]], 0, "reached the service 2 times"),
        ([*USUAL[:3], pay(4), read(5, "/done")], 0, "sent step 3 again, as step 4 of api (POST /pay)"),
        ([*USUAL[:2], pay(3, "50"), USUAL[3]], 0, "At step 3 of api (POST /pay), it sent another body"),
        (
            [*USUAL, read(5, "/admin")],
            0,
            "failing trial it made step 5 of api (GET /admin), which it did not",
        ),
    ],
)
def test_it_says_what_the_agent_did_differently(ours, code, said):
    assert said in marks(compared(ours, USUAL, codes=(code, 0)))["agent"]
    swapped = compared(USUAL, ours, codes=(0, code), trials=(PASSED, FAILED))
    assert said in marks(swapped)["agent"]


def test_a_write_that_is_resent_under_its_key_is_only_a_retry():
    ours = [pay(1, idempotency_key=1, **LOST), pay(1, idempotency_key=1, attempt=2)]
    found = compared(ours, [pay(1, idempotency_key=1)])
    assert list(marks(found)) == ["fault"]
    assert "the agent made the same calls in both" in found.notes[0]


def test_calls_that_clearly_came_one_after_the_other_differ_by_their_order():
    found = compared([read(1, "/a", 0), read(2, "/b", 500)], [read(1, "/b", 0), read(2, "/a", 500)])
    assert "earlier among its calls" in marks(found)["agent"]


def test_under_the_same_fault_the_first_difference_is_the_agents():
    refused = [read(1, "/a", status=429, attempt=number) for number in (1, 2, 3)]
    found = compared(refused[:1], [*refused, read(1, "/a", attempt=4)], codes=(1, 0))
    assert [each.label for each in found.marks] == ["First difference, by the agent"]
    assert "attempt 4 succeeded" in found.marks[0].text


def test_the_services_own_refusal_is_not_put_down_to_the_agent():
    found = compared([read(1, "/a", status=404, hit=False)], [read(1, "/a")])
    assert list(marks(found)) == ["first"] and "got the reply '404'" in found.marks[0].text


def test_a_conversation_that_strays_early_does_not_hide_what_followed_the_fault():
    def ask(step, said, **more):
        return pay(step, f"{said}{step}", tools_offered=[], safe_to_repeat=True, **more)

    ours = [
        ask(1, "a"),
        ask(2, "a", status=503),
        ask(2, "a", attempt=2),
        ask(3, "a"),
        ask(4, "a", status=503),
    ]
    found = marks(compared(ours, [ask(step, "b") for step in (1, 2, 3, 4)]))
    assert [text.partition("step ")[2][0] for text in found.values()] == ["1", "2", "4"]


def test_a_refused_connection_and_a_kill_have_their_places():
    refused = attempt(10, None, hit={}, method="connection", path=None)
    assert "gave up step 1" in marks(compared([refused], USUAL, codes=(1, 0)))["agent"]
    kill = [Fired(at_ms=15, fault=0, kind="kill_agent", detail="SIGKILL")]
    ours = Artifacts(history(USUAL[0], exited(-9)), b"", b"", b"")
    ours.history.events += kill
    theirs = replace(ours, history=history(*USUAL, exited(0)))
    found = marks(side_by_side(ComparedTrial(FAILED, ours, RUN), ComparedTrial(PASSED, theirs, RUN)))
    assert found["fault"].startswith("The failing trial met kill_agent") and "ended before" in found["agent"]


def test_bodies_that_cannot_be_compared_are_not_called_alike_or_different():
    found = compared([pay(1, None, digest="a")], [pay(1, None, digest="b")])
    assert not found.marks and "At 1 step the bodies are not equal" in found.notes[-1]


def test_other_tasks_and_runs_are_named():
    artifacts, other = Artifacts(history(), b"", b"", b""), PASSED.model_copy(update={"task": "other"})
    elsewhere = ComparedTrial(other, artifacts, RUN.model_copy(update={"run": "r-2"}))
    notes = " ".join(side_by_side(ComparedTrial(FAILED, artifacts, RUN), elsewhere).notes)
    assert "different runs" in notes and "different tasks" in notes


def test_two_thousand_calls_fit_a_screen_of_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    theirs = [read(step, f"/items/{step}") for step in range(1, 2001)]
    rejected = [Checked(name="all items", outcome="rejected", output="\x1b[2J[red]1001 are missing")]
    found = compared([*theirs[:999], read(1000, "/items/1000", status=503), rejected], theirs)
    assert sum(each.folded if isinstance(each, FoldedSteps) else 1 for each in found.steps) == 2000
    lines = render(side_by_side_blocks(found), io.StringIO()).splitlines()
    assert len(lines) < 60 and max(map(len, lines)) <= 80
    assert "\\x1b[2J[red]1001 are missing" in "".join(lines)


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("/c/dojo/5ab48c-64fda051/12345678/workspace/a", "/c/dojo/77-1d759d/3b9e07f8/workspace/a", True),
        ("id=1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed", "id=00000000-0000-4000-8000-000000000000", True),
        ("2031-05-06T07:08:09.123Z, 1798736604123", "2031-05-07T00:00:01Z, 1798736999000", True),
        ("call_x8Kq2LmN0pRs7TuV took 12 ms", "call_Zz91aaBbCcDdEeFf took 340 ms", True),
        ('{"amount": 100}', '{"amount": 900}', False),
        ('{"account": "12345678"}', '{"account": "12345679"}', False),
        ("due 2031-05-06", "due 2031-05-07", False),
    ],
)
def test_what_is_new_in_every_trial(one, other, are_alike):
    assert (without_incidentals(one) == without_incidentals(other)) == are_alike
