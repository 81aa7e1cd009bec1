"""A result of every kind of run, with a good agent and a bad one."""

from pathlib import Path

from hardknock_chaos.results import (
    Candidate,
    Caveat,
    Comparison,
    Difference,
    FailedCheck,
    Interaction,
    Pair,
    Requirement,
    RunResult,
    Scorecard,
)
from hardknock_chaos.results.fixes import Against
from hardknock_chaos.results.gate import Condition, Gate, Recorded, Screened
from tests.reports.html.parts import gate, required, two_axes
from tests.reports.samples import FAILED, SLOW, THROTTLED, broke, envelope, held, result, unknown
from tests.reports.scans import careless, profile, scan

SAMPLE = Path(__file__).parents[2] / "reports/sample/result.json"
CAVEATS = [
    Caveat(code="note", text="The machine was busy."),
    Caveat(code="note", text="A limit was reached", fix="Raise it.", unsound=True),
]
ABOUT = {"agent": "naive", "task": "task"}
CANDIDATE = Candidate(
    name="patch", status="contradicted", reason="It lost.", basis="replayed", comparisons=[], **ABOUT
)
TOGETHER = Interaction(
    profile="storm",
    faults=[0, 1],
    failures=7,
    trials=7,
    example=FAILED.id,
    as_profile={"faults": [SLOW, THROTTLED]},
    **ABOUT,
)
CONTROL = FAILED.model_copy(update={"id": "t-1", "purpose": "control", "findings": []})
CHECK = FailedCheck(name="the refund is booked", message="the ledger has no refund")
WRONG = FAILED.model_copy(
    update={"findings": ["false_success"], "cause": "check_rejected", "exit_code": 0, "failed_check": CHECK}
)
PASSED = FAILED.model_copy(update={"id": "t-2", "verdict": "pass", "findings": []})
NO_FAULT = {"profile": None, "levels": {}, "faults": [], "faults_fired": 0}


def bare(**fields):
    return result(**{"envelopes": [], "reflexes": [], "controls": [], "trials": []} | fields)


def night(*fallen, profiles=(None, "throttled", "outage")):
    """A gate in which the check fails under these profiles."""
    conditions, trials = [], []
    for name in profiles:
        about = {"profile": name, "levels": FAILED.levels, "faults": FAILED.faults} if name else NO_FAULT
        trial = WRONG.model_copy(update={"id": f"t-{name}", "purpose": "gate", **about})
        condition = Condition(**ABOUT, **about, successes=30, trials=30)
        found = {"outcome": "steady", "screen_failures": 0, "successes": 2, "trials": 2}
        if name in fallen:
            found = {
                "outcome": "regressed",
                "screen_failures": 2,
                "successes": 0,
                "trials": 9,
                "example": trial.id,
            }
            trials.append(trial)
        conditions.append(Screened(condition=condition, **found))
    found = Gate(conditions=conditions, changed_pins=gate().changed_pins)
    return bare(kind="gate", gate=found, trials=trials, exit_code=int(bool(fallen)))


def rivals(passes, better=None, **fields):
    """Two agents, of which `a` passed all of 7 trials."""
    common = {"task": "task", "with_faults": False, "basis": "live"}
    unmeasured = dict.fromkeys(name for name, each in Scorecard.model_fields.items() if each.is_required())
    counts = {"fixed_size": True, "judged": 7, "inconclusive": 0}
    cards = [
        Scorecard(**unmeasured | common | counts | {"agent": agent, "accepted": count})
        for agent, count in (("b", passes), ("a", 7))
    ]
    difference = {"agents": ["b", "a"], "pairs": 7, "wins": [0, 7 - passes], "p_value": 0.5, "better": better}
    return bare(scorecards=cards, differences=[Difference(**common | difference | fields)])


def compared(outcome):
    gain = {"helps": 1, "harms": -1}[outcome]
    pairs = [Pair(treated=WRONG.id, untreated=PASSED.id, gain=gain)] * 6
    counts = {"wins" if gain > 0 else "losses": 6}
    return [Comparison(check="gain", profile="throttled", outcome=outcome, pairs=pairs, **counts)]


def verified(status, outcome, /, **fields):
    reflex = result().reflexes[1].model_copy(update={"status": status, "comparisons": compared(outcome)})
    return bare(kind="verify", reflexes=[reflex], **fields)


def changed(status, outcome):
    against = Against(ref="HEAD", commit="0123456789ab", conditions=2)
    fields = {"status": status, "comparisons": compared(outcome), "against": against}
    candidates = [CANDIDATE.model_copy(update=fields)]
    return bare(kind="against", candidates=candidates, trials=[WRONG], exit_code=int(outcome == "harms"))


def recorded(dropped):
    held, *others = (
        each.condition for each in night(profiles=[None, *map(str, range(dropped))]).gate.conditions
    )
    return bare(kind="baseline", recorded=Recorded(held=[held], dropped=others), trials=[WRONG][:dropped])


RUNS = {
    "demo": lambda: RunResult.model_validate_json(SAMPLE.read_text()),
    "regression": lambda: result(gate=gate("steady", "cleared", "regressed", "unknown"), exit_code=1),
    "quiet night that lost its harness": lambda: result(gate=gate("steady"), exit_code=4),
    "missed": lambda: result(
        requirements=required("met", "undecided", "missed"), exit_code=1, caveats=CAVEATS
    ),
    "killed": lambda: result(status="interrupted", exit_code=None, envelopes=two_axes()),
    "fixes": lambda: result(candidates=[CANDIDATE], interactions=[TOGETHER], trials=[FAILED, CONTROL]),
    "scan": lambda: careless(unreached=["It tried to reach db:5432."], caveats=CAVEATS),
    "replayed search": lambda: result(
        envelopes=[
            envelope(THROTTLED, "times", held(1), unknown(2), broke(3), method="search", basis="prefix")
        ]
    ),
    "green night": night,
    "red night": lambda: night("outage"),
    "night of many regressions": lambda: night(*"abcdefgh", profiles=[None, *"abcdefghi"]),
    "night on which all fails": lambda: night(None, "throttled", "outage"),
    "met": lambda: bare(requirements=required("met", "met")),
    "missed by a check": lambda: bare(
        requirements=[Requirement(**ABOUT, profile="throttled", outcome="missed", example=WRONG.id)],
        trials=[WRONG],
        exit_code=1,
    ),
    "clean scan": lambda: scan(profile("llm", "stall", "at", {1: "pass"})),
    "winner": lambda: rivals(0, "a"),
    "leader": lambda: rivals(6),
    "baseline": lambda: recorded(0),
    "baseline with gaps": lambda: recorded(5),
    "replay that fails": lambda: bare(kind="replay", original=WRONG, trials=[WRONG]),
    "replay that passes": lambda: bare(kind="replay", original=WRONG, trials=[PASSED]),
    "supported reflex": lambda: verified("supported", "helps"),
    "contradicted reflex": lambda: verified("contradicted", "harms"),
    "experiment": lambda: bare(kind="experiment", candidates=[CANDIDATE]),
    "good change": lambda: changed("supported", "helps"),
    "harmful change": lambda: changed("contradicted", "harms"),
}
