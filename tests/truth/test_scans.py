"""A small scan of `make truth`, and that its rows can go red."""

from dataclasses import replace

import pytest

from benchmarks.truth.cases import Outcome, Ticket
from benchmarks.truth.scans.claims import of_scan
from benchmarks.truth.scans.oracle import Step, endings
from benchmarks.truth.scans.run import try_scan
from benchmarks.truth.tally import Tally


def red_rows(answers):
    problems = Tally([Outcome(Ticket(0, is_scan=True), list(answers), 0, None)]).problems()
    return {(row, each.split()[2]) for row, own in problems.items() for each in own if " false " in each}


def test_hits_that_one_step_leaves_fall_on_the_next():
    steps = [Step("openai", gives_up="go on"), Step("shop"), Step("openai", retries=1)]
    assert endings(steps, "openai-throttled", 1) == ["wrong_result", "right"]
    assert endings(steps, "openai-throttled", 3) == ["stop", "stop"]


@pytest.mark.slow
def test_a_scan_is_true_of_its_agent_and_false_of_any_other(tmp_path):
    model, shop = Step("openai", retries=1), Step("shop", gives_up="resend")
    profiles = ["openai-stops-early", "shop-lost-reply"]
    result, answers = try_scan([model, shop], tmp_path, profiles)
    assert [each for each in answers if each.is_whole is False or not each.is_sound] == []

    careless = replace(model, retries=0, gives_up="go on")
    assert red_rows(of_scan([careless, shop], profiles, result)) == {
        ("scan: survives, stops", "favourable"),
        ("scan: worst problems", "favourable"),
    }
    assert red_rows(of_scan([model, replace(shop, is_keyed=True)], profiles, result)) == {
        ("scan: survives, stops", "damning"),
        ("scan: worst problems", "damning"),
        ("scan: headline", "damning"),
    }
