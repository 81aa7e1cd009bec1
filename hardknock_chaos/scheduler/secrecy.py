"""A result quotes faults from the campaign, where a variable may have put a secret."""

from collections.abc import Callable
from typing import Any, TypeVar

from hardknock_chaos.results import Record, RunResult

AnyRecord = TypeVar("AnyRecord", bound=Record)


def without_secrets(result: RunResult, redact: Callable[[Any], Any]) -> RunResult:
    def cleaned(record: AnyRecord, key: str = "faults") -> AnyRecord:
        return record.model_copy(update={key: redact(getattr(record, key))})

    def fix(record: Any) -> Any:
        changes = {key: cleaned(each) for key in ("before", "after") if (each := getattr(record, key, None))}
        return record.model_copy(update={**changes, "comparisons": list(map(cleaned, record.comparisons))})

    changes = {
        "envelopes": list(map(cleaned, result.envelopes)),
        "interactions": [cleaned(each, "as_profile") for each in result.interactions],
        "candidates": list(map(fix, result.candidates)),
        "reflexes": list(map(fix, result.reflexes)),
    }
    return result.model_copy(update=changes)
