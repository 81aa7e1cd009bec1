"""Results to render."""

from hardknock_chaos.results import (
    Axis,
    BrokenTask,
    Controls,
    Envelope,
    Point,
    Reflex,
    RunResult,
    TaskCounts,
    TaskSample,
    Trial,
)

THROTTLED = {"kind": "rate_limit", "service": "llm"}
SLOW = {"kind": "latency", "service": "llm"}
SET_COUNTS = TaskCounts(total=2000, tried=40, set_aside=4)
FAILED = Trial(
    id="t-8b04d7a91c3e",
    purpose="probe",
    agent="naive",
    task="task",
    profile="throttled",
    levels={"0.times": 3},
    faults=[THROTTLED | {"times": 3}],
    faults_fired=3,
    verdict="fail",
    reason="The agent exited 1.",
    findings=["gave_up"],
    explanations={"gave_up": "It stopped after three 429s."},
)


def held(level=None, **fields):
    measured = {"passed": 3, "max_streak": int(level or 0), "recovery_ms": 1250, "slowdown": 2.34}
    return Point(level=level, outcome="held", **measured | fields)


def broke(level=None, **fields):
    measured = {"fail": 3, "max_streak": int(level or 0), "example": FAILED.id}
    return Point(level=level, outcome="broke", **measured | fields)


def unknown(level=None, **fields):
    return Point(level=level, outcome="unknown", **fields)


def envelope(fault, key, *points, **fields):
    unbroken = next((at for at, point in enumerate(points) if point.outcome != "held"), len(points))
    defaults = {
        "agent": "naive",
        "task": "task",
        "profile": "throttled",
        "basis": "scripted",
        "axis": key and f"0.{key}",
        "axes": {f"0.{key}": Axis(kind=fault["kind"], key=key, is_duration=key == "delay")} if key else {},
        "faults": [fault],
        "holds_up_to": points[unbroken - 1].level if unbroken else None,
        "breaks_at": next((point.level for point in points if point.outcome == "broke"), None),
    }
    return Envelope(points=points, **defaults | fields)


def result(agent="naive", **fields):
    """Two agents under four profiles: the first breaks under each, and the second holds."""
    expired = {"kind": "stale_credentials", "at": 2}
    gone = {"kind": "drop_tool", "tool": "on_call"}
    profiles = {
        "slow-model": (SLOW, "delay", [held(200), broke(1000)], [held(200), held(1000)]),
        "throttled": (THROTTLED, "times", [held(1), held(2), broke(3)], [held(1), held(2), held(3)]),
        "token-expires": (expired, None, [broke()], [held()]),
        "tool-gone": (gone, None, [broke()], [held()]),
    }
    proposal = {"task": "task", "service": "llm", "basis": "scripted", "trigger_condition": "HTTP_429"}
    proposal |= {"strategy": {"base_ms": 1000}, "provenance": {"trials": [FAILED.id]}}
    defaults = {
        "run": "r-3f9a1c2e",
        "campaign": "quickstart",
        "seed": 7,
        "status": "complete",
        "exit_code": 0,
        "started_at": "2026-01-01T00:00:00Z",
        "duration_ms": 31200,
        "target": 0.8,
        "confidence": 0.95,
        "trials": [FAILED],
        "controls": [
            Controls(agent=name, task="task", passed=3, duration_ms=400) for name in (agent, "tough")
        ],
        "envelopes": [
            envelope(fault, key, *arms[arm], agent=name, profile=profile)
            for arm, name in enumerate((agent, "tough"))
            for profile, (fault, key, *arms) in profiles.items()
        ],
        "reflexes": [
            Reflex(reflex_id=f"x-{at}0c0ffee", agent=agent, profile=profile, summary="Back off.", **proposal)
            for at, profile in enumerate(profiles)
        ],
    }
    return RunResult(**defaults | fields)


def of_a_set(failures, name="row"):
    """One envelope over a task set, in which so many different tasks broke."""
    trials = [
        FAILED.model_copy(update={"id": f"t-{at:012}", "task": f"{name}{at}", "of_set": True})
        for at in range(failures)
    ]
    broken = [BrokenTask(task=each.task, level=3, trial=each.id) for each in trials]
    found = envelope(THROTTLED, "times", held(1), broke(3), task="*", tasks=SET_COUNTS, broken_tasks=broken)
    sample = TaskSample(agents={"naive": SET_COUNTS})
    return result(trials=trials, envelopes=[found], controls=[], reflexes=[], task_set=sample)
