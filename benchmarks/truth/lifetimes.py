"""Claims about credentials with a `ttl`."""

from benchmarks.truth import oracle
from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.runner import Ran


def of_ttl(ran: Ran) -> Answer:
    """Every trial is certain, so no claim may be false, and each level that is met must get its answer."""
    profile = ran.setup.profile
    assert profile
    truth = {level: oracle.under_a_ttl(ran.setup.agent, level) for level in profile.levels}
    survived = [level for level, what in truth.items() if what in ("in time", "recovers")]
    failed = [level for level, what in truth.items() if what == "fails"]
    held, broke, is_in_time = [], [], False
    for envelope in ran.result.envelopes:
        points = [(point.level / 1000, point) for point in envelope.points if point.level]
        held = [level for level, point in points if point.outcome == "held"]
        broke = [level for level, point in points if point.outcome == "broke"]
        is_in_time = bool(envelope.coverage and envelope.coverage.renewed_in_time)
    overstated = set(held) - set(survived) or (is_in_time and truth[held[-1]] != "in time")
    understated = set(broke) - set(failed)
    said = f"held at {held}{', in time' if is_in_time else ''} and broke at {broke}, but: {truth}"
    return Answer(
        "ttl",
        bool(held or broke),
        favourable=Side(0, said if overstated else None),
        damning=Side(0, said if understated else None),
        is_whole=held == survived and broke[:1] == failed[:1],
    )
