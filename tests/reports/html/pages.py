"""Reports that strain the page, as files for a browser."""

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Checked, Exited, Fired, History, Noted, Printed
from hardknock_chaos.results import Caveat
from tests.reports.html.parts import gate, page_of, two_axes
from tests.reports.samples import FAILED, THROTTLED, broke, envelope, held, result, unknown

LONG_NAMES = [f"customer_support_{'x' * 130}_{end}" for end in ("v1", "v2")]


def written(folder, run, earlier=(), artifacts=()):
    (report := folder / "report.html").write_text(page_of(run, earlier, artifacts), encoding="utf-8")
    return report


def crowded(folder):
    """A red night with long names, a long ladder, a heat map, earlier runs, and 120 passes."""
    passes = [
        FAILED.model_copy(
            update={"id": f"t-{at:012x}", "verdict": "pass", "findings": [], "agent": LONG_NAMES[at % 2]}
        )
        for at in range(120)
    ]
    note = Caveat(code="note", text=f"Raise `timeout`, which ended {FAILED.id}.")
    run = result(
        LONG_NAMES[0],
        trials=[*passes, FAILED],
        gate=gate("regressed", "cleared"),
        exit_code=1,
        caveats=[note],
    )
    points = [*map(held, range(1, 9)), held(9, passed=1, degraded=2), broke(10), unknown(11)]
    ladder = envelope(THROTTLED, "times", *points, profile=LONG_NAMES[1])
    run = run.model_copy(update={"envelopes": [*run.envelopes[2:4], *two_axes(), ladder]})
    events = [
        Fired(at_ms=5, fault=0, kind="rate_limit", detail="429", status=429),
        Printed(at_ms=6, stream="stdout", text="z" * 300),
        Noted(at_ms=7, text="It is too slow for `asks_for_help`."),
        Exited(at_ms=9, exit_code=1),
        Checked(at_ms=9, name="it answers", outcome="accepted"),
    ]
    artifacts = [(FAILED.id, Artifacts(History(events), b"y" * 99_000, b"", b"+new\n-old"))]
    return written(folder, run, [result()] * 12, artifacts)
