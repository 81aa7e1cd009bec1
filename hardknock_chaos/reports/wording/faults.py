"""One fault's settings in plain words: what follows "holds with"."""

from hardknock_chaos.common.units import counted
from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.faults.wording import Unsaid
from hardknock_chaos.results import percentage


def phrase(kind: str, fault: Unsaid) -> str:
    """Empty for a kind that this version does not know."""
    return FAULTS[kind].in_words(fault) if kind in FAULTS else ""


def describe(fault: Unsaid) -> str:
    kind = str(fault.pop("kind", "a fault"))
    if isinstance(share := fault.get("probability"), int | float):
        fault["probability"] = percentage(share)
    if str(fault.get("times")) == "0" or fault.get("probability") == "0%":
        return f"no {kind.replace('_', ' ')}"
    words = phrase(kind, fault) or kind.replace("_", " ")
    if (times := fault.pop("times", None)) is not None:
        words += f" on {counted(times, 'attempt' if fault.get('per') == 'step' else 'request')}"
    elif "probability" in fault and kind not in ("drift", "kill_agent"):
        words += f" on {fault.pop('probability')} of {'connections' if kind == 'network' else 'requests'}"
    for key, template in (
        ("per", " per {}"),
        ("duration", " for {}"),
        ("at", " from step {}"),
        ("until", " to step {}"),
    ):
        if (value := fault.pop(key, None)) is not None:
            words += template.format(value)
    rest = [
        key if value is True else f"{key} {value}"
        for key, value in fault.items()
        if key != "service" and value is not False and isinstance(value, str | int | float)
    ]
    return words + (f" ({', '.join(rest)})" if rest else "")
