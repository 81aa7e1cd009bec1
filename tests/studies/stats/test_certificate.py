from hardknock_chaos.studies.planning.rows import passes_to_meet
from hardknock_chaos.studies.sample import Sample
from hardknock_chaos.studies.stats.certificate import Certificate
from hardknock_chaos.studies.stats.e_process import EProcess


def test_passes_wait_for_an_earlier_trial_and_a_withdrawal_costs_them():
    certificate = Certificate(sample := Sample(), 0.8, 0.95)
    slow = sample.launch(None)
    for _ in range(passes_to_meet(0.8, 0.95)):
        sample.end(sample.launch(None), "success")
    assert certificate.outcome == "undecided"
    sample.end(slow, "cancelled")
    assert certificate.outcome == "undecided"
    assert certificate.passes_needed > 0


def test_plan_quotes_what_a_certificate_takes():
    for result, outcome, needed in (
        ("success", "met", passes_to_meet),
        ("failure", "missed", lambda *standard: EProcess(1, *standard).failures_to_break(0)),
    ):
        certificate = Certificate(sample := Sample(), 0.8, 0.95)
        while entries := [sample.launch(None) for _ in range(certificate.wanted())]:
            for entry in reversed(entries):
                sample.end(entry, result)
        assert (certificate.outcome, sample.launched) == (outcome, needed(0.8, 0.95))
