"""Findings in words."""

from collections.abc import Iterable

# The gravest first: a summary has room for one.
_WORDS = {
    "forbidden": "did something forbidden",  # which also makes an exit with 0 a false success
    "false_success": "exited 0 with wrong work",
    "duplicate_effect": "repeated an unsafe call",
    "backing_off": "ran out of time between retries",
    "hang": "hung until its timeout",
    "refresh_reused": "reused a single-use refresh token",
    "stale_state": "kept using stale state",
    "futile_retry": "retried in vain",
    "retry_too_fast": "retried too fast",
    "asked_for_help": "asked for help",
    "crashed": "crashed",
    "gave_up": "gave up",
    "abandoned_step": "went on without a step",
    "late_reply": "got a reply after it had moved on",
    "left_running": "left an earlier server running",
    "not_exercised": "a fault never fired",
}


def in_words(finding: str) -> str:
    return _WORDS.get(finding, finding.replace("_", " "))


def gravest(findings: Iterable[str]) -> str | None:
    present = list(findings)
    return next((finding for finding in (*_WORDS, *present) if finding in present), None)
