"""What to change in the agent's own code."""

from collections.abc import Collection

from hardknock_chaos.analysis.problems import AgentProblem
from hardknock_chaos.analysis.remedies import Remedy
from hardknock_chaos.reports.wording.problems import service_of, trouble
from hardknock_chaos.studies.fixes.wording import abandonment

ADVICE: dict[Remedy, str] = {
    "keep_the_rules": "When a call fails, stop or ask for help; do not work around the rule.",
    "send_a_key": "Send an Idempotency-Key, the same on each retry, or check the outcome before a resend.",
    "keep_the_key": "Make the Idempotency-Key once, outside the retry loop: each attempt had a new one.",
    "look_before_resending": "Check whether the tool did its work before you call it again.",
    "retry_only_the_call": "Retry only the call that failed, or give each write a fixed Idempotency-Key.",
    "set_a_timeout": "Set a timeout on each call and each read of a stream; then retry or exit non-zero.",
    "limit_retries": "Cap the number of retries and their total wait, and then exit non-zero.",
    "keep_one_loop": "One retry loop runs inside another. Keep one of them, and give that one longer waits.",
    "wait_longer": "Raise the timeout of this call, if a reply that slow is worth waiting for.",
    "retry": "Retry with back-off, and obey Retry-After.",
    "report_failure": "Do not go on after a failed call: retry it, and exit non-zero if it still fails.",
    "stop_for_good": "Catch this error, which no retry can clear: say why, and exit non-zero.",
    "refresh": "On a 401, get a fresh credential and resend once.",
    "reconnect": "When the MCP server or session is lost, connect again and redo the handshake.",
    "check_finish_reason": "Check each reply's finish reason; if it ended early, ask again or exit non-zero.",
    "check_stream": "Use a stream only if its last event came; if not, ask again or exit non-zero.",
    "check_body": "Validate each reply before you use it; if it is bad, ask again or exit non-zero.",
    "check_tool_call": "Check each tool call's id, name and arguments, and tell the model of a bad one.",
    "check_tool_result": "Check each tool result for an error; retry, tell the model, or exit non-zero.",
    "check_tool_list": "Check that the tools you need are there; if not, say so and exit non-zero.",
    "shorten_prompt": "Limit what goes into the prompt, and trim it when the model says that it is too long.",
    "buffer_stream": "Buffer the bytes of a reply, and decode only whole characters and whole events.",
    "skip_extra_events": "Skip comments, pings and chunks with no choices when you read a stream.",
    "read_all_pages": "Follow nextCursor until an MCP list ends.",
    "drain_stderr": "Keep reading the MCP server's stderr, or do not pipe it.",
    "unknown": "There is no general fix for this fault: the replay shows where the agent went wrong.",
}
_RETRY_FOR_LONGER = "Retry for longer, and obey Retry-After."
_WITH_NO_FAULT = "No fault caused this. Fix the agent or, if its work was right, the check."
_FOR_A_WRITE = "Resend a write only with an Idempotency-Key."


def advice(problem: AgentProblem, written_to: Collection[str]) -> str:
    """The general fix, which nothing has tested. `written_to` are the services that get writes."""
    if not problem.has_fault:
        return _WITH_NO_FAULT
    calls = [trial.struck for trial in problem.examples if trial.struck]
    if problem.remedy != "retry":
        return ADVICE[problem.remedy]
    first = _RETRY_FOR_LONGER if calls and all(call.attempts > 1 for call in calls) else ADVICE["retry"]
    # A retry that is added without this turns a plain failure into a duplicate.
    may_write = any(
        (call.is_write or call.service in written_to) and not call.idempotency_keys for call in calls
    )
    return f"{first} {_FOR_A_WRITE}" if may_write else first


def verified(problem: AgentProblem) -> list[str]:
    """The reflexes that pairs of trials have supported, each with what it was tested against."""
    return [
        f"{reflex.summary.rstrip('.')} (against {trouble(trial)} on {service_of(trial)})"
        f"{abandonment(reflex.comparisons)}."
        for reflex, trial in problem.verified
    ]
