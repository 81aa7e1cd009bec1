"""One fault's settings in plain words: what follows "holds with"."""

from collections.abc import Callable, Mapping
from typing import Any

from hardknock_chaos.results import percentage

Settings = dict[str, Any]


def _delayed(fault: Settings) -> str:
    what = "each event" if fault.pop("where", None) == "each_event" else "replies"
    return f"{what} delayed {fault.pop('delay')}" if "delay" in fault else f"{what} delayed"


def _throttled(fault: Settings) -> str:
    return "a spent quota" if fault.pop("permanent", False) else "429s"


def _failing(fault: Settings) -> str:
    default = 400 if fault.get("body") == "context_length" else 500
    return f"{fault.pop('status', None) or default}s"


def _dropped(fault: Settings) -> str:
    tool = fault.pop("tool", None)
    return f"the tool {tool} gone" if tool else f"{fault.get('service') or 'the program'} gone"


def _cut(fault: Settings) -> str:
    hows = {"abort": "aborted", "error_event": "ending in an error"}
    return f"streams {hows.get(fault.pop('how', ''), 'cut short')}{_after_events(fault)}"


def _stalled(fault: Settings) -> str:
    return f"replies going silent{_after_events(fault)}"


def _after_events(fault: Settings) -> str:
    events = fault.pop("after_events", None)
    return "" if events is None else f" after {_amount(events, 'event')}"


def _corrupted(fault: Settings) -> str:
    return {
        "empty": "empty replies",
        "drop_field": f"replies that lack {fault.pop('field', 'a field')}",
        "error_in_200": "errors sent as successes",
    }.get(fault.pop("how", ""), "replies in broken JSON")


def _tool_failing(fault: Settings) -> str:
    hows = {"rpc_error": "giving JSON-RPC errors", "crash": "crashing"}
    which = f"the tool {tool}" if (tool := fault.pop("tool", None)) else "tools"
    return f"{which} {hows.get(fault.pop('how', ''), 'failing')}"


def _networked(fault: Settings) -> str:
    toxic = str(fault.pop("toxic", "trouble"))
    words = {
        "latency": "network latency",
        "bandwidth": "limited bandwidth",
        "slow_close": "connections slow to close",
        "timeout": "connections going silent",
        "reset_peer": "connections reset",
        "slicer": "data sliced into small packets",
        "limit_data": "connections closed at a data limit",
    }.get(toxic, f"network {toxic.replace('_', ' ')}")
    if isinstance(attributes := fault.pop("attributes", None), dict):
        fault.update({key: value for key, value in attributes.items() if key not in fault})
    if toxic == "latency" and "latency" in fault:
        words += f" of {fault.pop('latency')}"
    stream = fault.pop("stream", "")
    return words + {"upstream": " toward the service", "downstream": " toward the agent"}.get(stream, "")


def _drifting(fault: Settings) -> str:
    fault.pop("run", None)
    return "the worktree changed under it"


def _killed(fault: Settings) -> str:
    signal = str(fault.pop("signal", "KILL")).upper().removeprefix("SIG")
    return f"signal {signal} sent to it" if signal.isdigit() else f"a SIG{signal} sent to it"


# Each takes out the settings that it has put into words.
PHRASES: Mapping[str, Callable[[Settings], str]] = {
    "latency": _delayed,
    "rate_limit": _throttled,
    "http_error": _failing,
    "stale_credentials": lambda fault: "an expired credential",
    "drop_tool": _dropped,
    "cut_stream": _cut,
    "stall": _stalled,
    "lost_reply": lambda fault: "replies lost",
    "corrupt": _corrupted,
    "tool_error": _tool_failing,
    "expire_session": lambda fault: "an expired session",
    "network": _networked,
    "drift": _drifting,
    "kill_agent": _killed,
}


def describe(fault: Settings) -> str:
    kind = str(fault.pop("kind", "a fault"))
    if isinstance(share := fault.get("probability"), int | float):
        fault["probability"] = percentage(share)
    if str(fault.get("times")) == "0" or fault.get("probability") == "0%":
        return f"no {kind.replace('_', ' ')}"
    words = PHRASES[kind](fault) if kind in PHRASES else kind.replace("_", " ")
    if (times := fault.pop("times", None)) is not None:
        words += f" on {_amount(times, 'attempt' if fault.get('per') == 'step' else 'request')}"
    elif "probability" in fault and kind not in ("drift", "kill_agent"):
        words += f" on {fault.pop('probability')} of {'connections' if kind == 'network' else 'requests'}"
    for key, template in (("per", " per {}"), ("duration", " for {}"), ("at", " from step {}")):
        if (value := fault.pop(key, None)) is not None:
            words += template.format(value)
    rest = [
        key if value is True else f"{key} {value}"
        for key, value in fault.items()
        if key != "service" and value is not False and isinstance(value, str | int | float)
    ]
    return words + (f" ({', '.join(rest)})" if rest else "")


def _amount(number: object, noun: str) -> str:
    return f"{number} {noun}{'' if str(number) == '1' else 's'}"
