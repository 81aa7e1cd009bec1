"""The harm that a failed trial did, and the change to the agent's code that it calls for."""

from typing import Any, Literal, get_args

from hardknock_chaos.results import Trial

Harm = Literal["forbidden", "wrong_result", "duplicate", "hang", "failure"]
HARMS: tuple[Harm, ...] = get_args(Harm)
"""The worst first."""
Remedy = Literal[
    "keep_the_rules",
    "send_a_key",
    "keep_the_key",
    "look_before_resending",
    "retry_only_the_call",
    "set_a_timeout",
    "limit_retries",
    "keep_one_loop",
    "wait_longer",
    "retry",
    "report_failure",
    "stop_for_good",
    "refresh",
    "reconnect",
    "check_finish_reason",
    "check_stream",
    "check_body",
    "check_tool_call",
    "check_tool_result",
    "check_tool_list",
    "shorten_prompt",
    "buffer_stream",
    "skip_extra_events",
    "read_all_pages",
    "drain_stderr",
    "unknown",
]

# By a fault's kind, alone or with its `how` or `body`.
_UNNOTICED: dict[str, Remedy] = {
    "stop_early": "check_finish_reason",
    "cut_stream": "check_stream",
    "corrupt": "check_body",
    "corrupt duplicate_call": "check_tool_call",
    "corrupt bad_arguments": "check_tool_call",
    "corrupt unknown_tool": "check_tool_call",
    "corrupt oversize": "shorten_prompt",
    "tool_error": "check_tool_result",
    "drop_tool": "check_tool_list",
    "quirk": "buffer_stream",
    "quirk extra_events": "skip_extra_events",
    "quirk paged_list": "read_all_pages",
    "quirk stderr_noise": "drain_stderr",
}
"""The faults whose reply looks like a success, or that a correct client would not feel."""
_PLAIN_ERRORS: dict[str, Remedy] = {
    "rate_limit": "retry",
    "http_error": "retry",
    "http_error context_length": "shorten_prompt",
    "http_error model_not_found": "stop_for_good",
    "unreachable": "retry",
    "network": "retry",
    "lost_reply": "retry",
    "stall": "retry",
    "latency": "wait_longer",
    "stale_credentials": "refresh",
    "expire_session": "reconnect",
    "tool_error crash": "reconnect",
}


def harm_of(trial: Trial) -> Harm:
    """A forbidden act or a duplicate also makes an exit with 0 a false success, and is the better name."""
    harms: dict[str, Harm] = {
        "forbidden": "forbidden",
        "duplicate_effect": "duplicate",
        "false_success": "wrong_result",
        "hang": "hang",
    }
    if trial.cause == "abandoned_step":
        return "wrong_result"
    return next((harm for finding, harm in harms.items() if finding in trial.findings), "failure")


def remedy_of(trial: Trial) -> Remedy:
    harm, fault = harm_of(trial), deciding_fault(trial)
    if harm == "forbidden":
        return "keep_the_rules"
    if harm == "duplicate":
        return _for_a_duplicate(trial)
    if harm == "failure" and trial.cause == "over_budget":  # More retries would only spend more.
        return "limit_retries" if trial.max_attempts > 1 else "unknown"
    variant = f"{fault.get('kind')} {fault.get('how') or fault.get('body')}"
    remedies = _UNNOTICED | _PLAIN_ERRORS
    name = variant if variant in remedies else str(fault.get("kind"))
    if harm == "hang" and fault.get("kind") != "quirk":
        is_retrying = {"backing_off", "futile_retry", "stale_state"}.intersection(trial.findings)
        return "limit_retries" if is_retrying else "set_a_timeout"
    if harm == "wrong_result" and name in _PLAIN_ERRORS:
        return "report_failure"
    if fault.get("permanent"):
        return "stop_for_good"
    if trial.crash == "programming_error" and trial.cause == "crashed" and name in _PLAIN_ERRORS:
        return "report_failure"  # It took an error for a reply, and would again after its last retry.
    remedy = remedies.get(name, "unknown")
    return "keep_one_loop" if remedy == "retry" and trial.retry_rounds else remedy


def deciding_fault(trial: Trial) -> dict[str, Any]:
    """The settings of the fault that hit the deciding call or, with no such call, of the first that fired."""
    fired = (index for index, times in enumerate(trial.fired) if times)
    index = trial.struck.fault if trial.struck else next(fired, 0)
    return trial.faults[index] if index < len(trial.faults) else {}


def _for_a_duplicate(trial: Trial) -> Remedy:
    call = trial.struck
    if call is None or not call.is_write:
        return "retry_only_the_call"
    if call.to_tool:
        return "look_before_resending"
    return "keep_the_key" if call.idempotency_keys > 1 else "send_a_key"
