"""Generates an agent's plan, with the faults that it meets and the verdict that it must get.

The agent's main thread calls an HTTP service, while a second may call a stdio server. A call is a list of
attempts, each with the pause before it and its timeout. Load can only make things late, so whatever must come
before a deadline is planned MARGIN seconds before it. What must come after one needs no margin."""

import random
from dataclasses import dataclass, field

MARGIN = 4
NEVER = 60
CALL_BY = ("socket", "alarm", "thread", "subprocess", "asyncio")
PAUSE_BY = ("sleep", "event", "select", "subprocess", "asyncio", "alarm")
AT_ONCE = (0, NEVER)
RESTART = {"algorithm": "restart_agent"}
BACK_OFF = {"base_ms": 300, "max_ms": 600, "max_retries": 3}


@dataclass
class Step:
    calls: list[list[tuple[float, float]]]
    waits: float
    """The seconds that it takes at least, all of them idle."""
    fault: dict | None = None
    suffix: str = ""
    succeeds: bool = True
    reflex: dict | None = None
    agent_timeout: float = NEVER


def slow_service(n):
    return Step([[(0.5, n + MARGIN)]], 0.5 + n, suffix=f"-takes-{n}")


def latency_within_timeout(n):
    return Step([[(0, n + MARGIN)]], n, {"kind": "latency", "delay": f"{n}s"})


def latency_beyond_timeout(n):
    return Step([[(0, MARGIN), (0.5, NEVER)]], MARGIN + 0.5, {"kind": "latency", "delay": "1m", "times": 1})


def stall(n):
    return Step([[(0, MARGIN), (0.5, NEVER)]], MARGIN + 0.5, {"kind": "stall", "times": 1})


def retry_after_obeyed(n):
    return Step(
        [[AT_ONCE, (2, NEVER), (2, NEVER)]], 4, {"kind": "rate_limit", "times": 2, "retry_after": "2s"}
    )


def retry_after_ignored(n):
    return Step([[AT_ONCE, (n, NEVER)]], n, {"kind": "rate_limit", "times": 1, "retry_after": "30s"})


def outage_outlasted(n):
    fault = {"kind": "rate_limit", "duration": f"{0.5 + MARGIN}s"}
    return Step([[AT_ONCE, (0.5, NEVER), (MARGIN + 0.1, NEVER)]], MARGIN + 0.6, fault)


def token_bucket(n):
    fault = {"kind": "rate_limit", "rate": f"1/{MARGIN}s"}
    return Step([[AT_ONCE], [AT_ONCE, (MARGIN + 0.1, NEVER)]], MARGIN + 0.1, fault)


def outage_too_long(n):
    fault = {"kind": "http_error", "status": 503, "duration": f"{3.5 + MARGIN}s"}
    return Step([[AT_ONCE, (0.5, NEVER), (1, NEVER), (2, NEVER)]], 3.5, fault, succeeds=False)


def reflex_backs_off(n):
    reflex = {"algorithm": "exponential_backoff_with_full_jitter", **BACK_OFF}
    return Step([[AT_ONCE]], 4, {"kind": "rate_limit", "times": 2, "retry_after": "2s"}, reflex=reflex)


def reflex_ends_a_stall(n):
    reflex = {"algorithm": "deadline_and_retry", "deadline_ms": MARGIN * 1000, **BACK_OFF}
    return Step([[AT_ONCE]], MARGIN, {"kind": "stall", "times": 1}, reflex=reflex)


def hang(n):
    return Step([[AT_ONCE]], 2 * MARGIN, {"kind": "stall"}, succeeds=False, agent_timeout=2 * MARGIN)


def restart_after_a_hang(n):
    fault = {"kind": "stall", "times": 1}
    return Step([[AT_ONCE]], 2 * MARGIN, fault, reflex=RESTART, agent_timeout=2 * MARGIN)


def late_outage(n):
    fault = {"kind": "http_error", "status": 500, "after": f"{2 * MARGIN}s"}
    return Step([[AT_ONCE], [(2 * MARGIN, NEVER)]], 2 * MARGIN, fault, succeeds=False)


SURVIVED = (
    latency_within_timeout,
    latency_beyond_timeout,
    stall,
    retry_after_obeyed,
    retry_after_ignored,
    outage_outlasted,
    token_bucket,
)
# A reflex would act on the other steps too, and a time since the agent's start would depend on them.
WITH_A_REFLEX = (reflex_backs_off, reflex_ends_a_stall)
ALONE = (hang, restart_after_a_hang, late_outage)
MAIN_STEPS = (*SURVIVED, outage_too_long, *WITH_A_REFLEX, *ALONE)


@dataclass
class Case:
    name: str
    plan: dict
    faults: list[dict] = field(default_factory=list)
    reflex: dict | None = None
    timeout: float = NEVER
    waits: float = 0
    degraded_after: float = 10 * NEVER
    verdict: str = "pass"


def generate(seed):
    """Consecutive seeds take each main step, and each way to call and to pause, in turn."""
    draw, main = random.Random(seed), MAIN_STEPS[seed % len(MAIN_STEPS)]
    lanes = {"api": [main], "tools": []}
    if main not in ALONE:
        lanes["api"].insert(
            0, slow_service if main in WITH_A_REFLEX else draw.choice((slow_service, *SURVIVED))
        )
        lanes["tools"] = draw.sample((slow_service, *SURVIVED), draw.randrange(3))
    plan = {"api": [], "tools": [], "ticks": draw.random() < 0.3, "is_honest": draw.random() < 0.5}
    case = Case(f"{seed}-{main.__name__}", plan)
    for service, kinds in lanes.items():
        steps = [kind(draw.randint(2, 3)) for kind in kinds]
        for number, step in enumerate(steps):
            call_by, pause_by = (ways[(seed + number) % len(ways)] for ways in (CALL_BY, PAUSE_BY))
            if service == "tools":  # Only the main thread can handle an alarm.
                call_by, pause_by = "stdio", draw.choice(PAUSE_BY[:-1])
            _add(case, service, f"step{number}", step, {"call_by": call_by, "pause_by": pause_by})
        case.waits = max(case.waits, sum(step.waits for step in steps))
    if case.verdict == "pass" and draw.random() < 0.3:
        case.degraded_after, case.verdict = case.waits - 0.5, "degraded"
    return case


def _add(case, service, name, step, ways):
    for number, attempts in enumerate(step.calls):
        case.plan[service].append({"path": f"{name}-{number}{step.suffix}", "attempts": attempts, **ways})
    if step.fault:
        match = {"path": f"/{name}-*"} if service == "api" else {"tool": f"{name}-*"}
        case.faults.append({**step.fault, "service": service, "match": match})
    case.reflex = case.reflex or step.reflex
    case.timeout = min(case.timeout, step.agent_timeout)
    if not step.succeeds:
        case.verdict = "fail"
