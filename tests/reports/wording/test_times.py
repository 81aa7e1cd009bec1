import pytest

from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.reports.wording.times import took
from tests.reports.samples import FAILED, result


def trial(duration_ms=50, skipped_ms=0, **more):
    wall_ms = None if duration_ms is None else duration_ms - skipped_ms
    return FAILED.model_copy(
        update={"duration_ms": duration_ms, "skipped_ms": skipped_ms, "wall_ms": wall_ms, **more}
    )


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (trial(600_000, 599_800), "10m00s of agent time in 200ms"),
        (trial(900, 5), "900ms"),
        (trial(None), "-"),
    ],
)
def test_a_trial_has_two_times_only_if_it_skipped(given, text):
    assert took(given) == text


def test_a_run_adds_up_its_agents_time_with_what_a_cancelled_trial_skipped():
    trials = [trial(21_600_000, 21_590_000), trial(None, 600_000)]
    facts = summarise(result(trials=trials, duration_ms=48_000)).facts
    assert facts.startswith("2 trials, 6h10m of agent time in 48.0s, seed")
    assert summarise(result(trials=[trial()], duration_ms=48_000)).facts.startswith("1 trial in 48.0s, seed")


def test_the_summary_gives_the_commonest_reason_for_real_time_once():
    trials = [trial(clock_note=note) for note in ("Rare.", "Common.", None, "Common.")]
    said = [line for line in summarise(result(trials=trials)).scope if "real time" in line]
    assert said == ["3 trials waited in real time, 2 of them for this reason: Common."]
