"""One fault's settings in plain words: what follows "holds with"."""

from hardknock_chaos.common.units import counted
from hardknock_chaos.faults.acting import ActingFault
from hardknock_chaos.faults.base import Fault, Unsaid
from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.results import percentage
from hardknock_chaos.results.base import step_noun


def fault_class(kind: str) -> type[Fault]:
    """For a kind that is not installed, the base class, which has no words of its own."""
    return FAULTS.get(kind) or Fault


def own_words(kind: str, fault: Unsaid) -> str:
    """What a fault says of its settings. Empty if it is a plugin's, and raises."""
    settings = dict(fault)
    try:
        return fault_class(kind).in_words(fault)
    except Exception:  # The trials are paid for, and their report must not be lost over a phrase.
        if not FAULTS.plugin(kind):
            raise
        fault.update(settings)
        return ""


def _aimed_at(match: Unsaid) -> str:
    """The part of a `match` that the name of a step does not give."""
    templates = {
        "token_endpoint": " at the token endpoint",
        "model": " for the model {}",
        "larger_than": " when a request is over {}",
    }
    return "".join(text.format(match[key]) for key, text in templates.items() if match.get(key))


def describe(fault: Unsaid) -> str:
    kind, step = str(fault.pop("kind", "a fault")), step_noun(fault)
    if isinstance(share := fault.get("probability"), int | float):
        fault["probability"] = percentage(share)
    if str(fault.get("times")) == "0" or fault.get("probability") == "0%":
        return f"no {kind.replace('_', ' ')}"
    known = fault_class(kind)
    words = own_words(kind, fault) or kind.replace("_", " ")
    if (times := fault.pop("times", None)) is not None:
        words += f" on {counted(times, 'attempt' if fault.get('per') == 'step' else 'request')}"
    elif "probability" in fault and not issubclass(known, ActingFault):
        words += f" on {fault.pop('probability')} of {'connections' if 'tcp' in known.forms else 'requests'}"
    words += _aimed_at(fault.get("match") or {})
    for key, template in (
        ("per", " per {}"),
        ("duration", " for {}"),
        ("at", f" from {step} {{}}"),
        ("until", f" to {step} {{}}"),
    ):
        if (value := fault.pop(key, None)) is not None:
            words += template.format(value)
    rest = [
        key if value is True else f'{key} "{value}"' if " " in str(value) else f"{key} {value}"
        for key, value in fault.items()
        if key != "service" and value is not False and isinstance(value, str | int | float)
    ]
    return words + (f" ({', '.join(rest)})" if rest else "")
