"""Results of scans to render."""

from itertools import count

from hardknock_chaos.common.grouping import grouped
from hardknock_chaos.results import Coverage, FoundService, Point, StruckCall, Trial
from tests.reports import samples

STEPS = {"llm": 3, "shop": 2}
ENDINGS = {
    "pass": {"verdict": "pass", "exit_code": 0},
    "stop": {"verdict": "pass", "exit_code": 1},
    "fail": {"verdict": "fail", "exit_code": 1, "cause": "nonzero_exit", "last_words": "HTTPError: 429"},
    "silent": {"verdict": "fail", "exit_code": 0, "cause": "check_rejected", "findings": ["false_success"]},
    "twice": {
        "verdict": "fail",
        "exit_code": 0,
        "cause": "duplicate_effect",
        "findings": ["false_success", "duplicate_effect"],
        "explanations": {"duplicate_effect": "Retries made POST /refunds on shop reach the service 2 times."},
    },
    "hang": {"verdict": "fail", "cause": "timed_out", "findings": ["hang"], "duration_ms": 600_000},
    "told": {"verdict": "inconclusive", "cause": "needs_live_model", "reason": "It strayed."},
    "differs": {
        "verdict": "inconclusive",
        "cause": "result_differs",
        "last_words": "stdout lacks 'Refunded'",
    },
}
_IDS = count()


def profile(service, kind, key, endings, *, keys=0, **settings):
    """The trials of one profile: `endings` says how it ended at each level of `key`."""
    name, trials = f"{service}-{kind}-{next(_IDS)}", []
    for level, ending in endings.items():
        step, to_model = level if key == "at" else 1, service == "llm"
        call = "POST /v1/chat/completions" if to_model else "POST /refunds"
        facts = {"to_model": to_model, "is_write": not to_model, "idempotency_keys": keys}
        trial = Trial(
            id=f"t-{next(_IDS):012x}",
            purpose="probe",
            agent="naive",
            task="task",
            profile=name,
            basis="replayed",
            levels={f"0.{key}": level},
            faults=[{"kind": kind, "service": service, **settings, key: level}],
            faults_fired=1,
            fired=[1],
            max_streak=level if key == "times" else 1,
            steps_struck={service: [step]},
            struck=StruckCall(service=service, call=call, step=step, **facts),
            **ENDINGS[ending],
        )
        trials.append(trial)
    return trials


def _envelope(trials):
    ((ladder, _),), (fault,) = trials[0].levels.items(), trials[0].faults
    key, outcomes = ladder[2:], {"pass": "held", "fail": "broke", "inconclusive": "unknown"}
    points = [Point(level=each.levels[ladder], outcome=outcomes[each.verdict]) for each in trials]
    steps = STEPS[fault["service"]]
    coverage = Coverage(steps=steps, struck=len(trials) if key == "at" else steps)
    fixed = {name: value for name, value in fault.items() if name != key}
    about = {"profile": trials[0].profile, "coverage": coverage, "basis": "replayed"}
    return samples.envelope(fixed, key, *points, **about)


def scan(*profiles, **fields):
    trials = [trial for each in profiles for trial in each]
    control = Trial(id="t-0", purpose="control", agent="naive", task="task", verdict="pass", steps=STEPS)
    defaults = {
        "kind": "scan",
        "trials": [control, *trials],
        "envelopes": [_envelope(own) for own in grouped(trials, lambda each: each.profile).values()],
        "reflexes": [],
        "services": [
            FoundService(name="llm", form="url", address="", calls=3, found_by="OPENAI_BASE_URL"),
            FoundService(name="shop", form="url", address="", calls=2, writes=1, found_by="hard-coded"),
        ],
        "wrote": ["campaign.yaml", "campaign.cassette.json"],
    }
    return samples.result(**defaults | fields)


def careless(**fields):
    """An agent with a problem of each kind, under a dozen profiles. The mildest problems come first."""
    return scan(
        profile("llm", "rate_limit", "times", {1: "pass", 2: "pass", 3: "fail"}),
        profile("shop", "rate_limit", "times", {1: "fail"}),
        profile("llm", "unreachable", "times", {1: "pass"}, how="reset"),
        profile("llm", "stall", "at", {1: "hang", 2: "hang", 3: "hang"}, times=1),
        profile("shop", "lost_reply", "at", {2: "twice"}, times=1),
        profile("shop", "stall", "at", {1: "pass", 2: "twice"}, times=1),
        profile("llm", "stop_early", "at", {1: "stop", 2: "stop", 3: "silent"}, times=1),
        profile("llm", "stop_early", "at", {1: "silent"}, times=1, reason="refusal"),
        profile("llm", "http_error", "at", {1: "stop", 2: "stop", 3: "stop"}, status=503),
        profile("llm", "stale_credentials", "at", {1: "stop", 2: "stop", 3: "stop"}),
        profile("shop", "http_error", "at", {1: "told", 2: "told"}, status=503),
        profile("shop", "stale_credentials", "at", {1: "stop", 2: "stop"}),
        **fields,
    )
