"""What a night against a baseline catches, misses and costs, in plain words."""

import math
from collections.abc import Iterator, Sequence

from hardknock_chaos.common.units import counted, rough_duration
from hardknock_chaos.reports.wording.phrases import money
from hardknock_chaos.results.base import WHOLE_SET
from hardknock_chaos.results.gate import Gate, detected_by
from hardknock_chaos.studies.regression.forecast import Forecast, Pace
from hardknock_chaos.studies.regression.sensitivity import Night


def forecast_lines(forecast: Forecast) -> Iterator[str]:
    """What `baseline` says before it spends its trials."""
    night, pace = forecast.night, forecast.pace
    said = f"The baseline takes {_outlay(forecast.trials, pace)}"
    if forecast.most_trials > forecast.trials:
        said += f" if none fails, and up to {_outlay(forecast.most_trials, pace)} if many do"
    yield f"{said}."
    yield f"If none fails, a quiet night takes {_outlay(night.quiet_trials, pace)}. {catches(night)}"
    if not detected_by(night.conditions):
        yield f"To catch such a fall on 90% of nights, give --detect {night.share:g}."


def quiet_night(night: Night, pace: Pace) -> str:
    outlay = _outlay(night.quiet_trials, pace, time_is="about")
    return f"A quiet night takes about {outlay}, and more for any `require`."


def catches(night: Night) -> str:
    chances = [night.chances(each) for each in night.conditions]
    said = f"A night catches a fall to {_rate(night)} in one scenario {_span([it.first for it in chances])}"
    later = [each.later for each in chances if each.later is not None]
    if later and min(later) < min(each.first for each in chances):
        said += f", and {_span(later)} if only one later step falls"
    return f"{said}.{_of_a_set(night)}"


def could_have_missed(gate: Gate) -> str:
    """What a night that shows no regression may have overlooked."""
    own = [each for each in gate.conditions if each.step_change is None] or gate.conditions
    night = Night([each.condition.model_copy(update={"later_steps": each.later_steps}) for each in own])
    chances = [night.chances(each) for each in night.conditions]
    missed = _span([1 - each.first for each in chances], round_up=True)
    is_sure = all(night.chances(each, 0).least == 1 for each in night.conditions)
    said = "A night like this " + "catches a scenario that always fails. It " * is_sure
    said += f"misses a fall to {_rate(night)} in one scenario {missed}, and smaller falls more often."
    later = [1 - each.later for each in chances if each.later is not None]
    if later and max(later) > max(1 - each.first for each in chances):
        said += f" If only one later step falls that far, it misses that {_span(later, round_up=True)}."
    return said + _of_a_set(night)


def _rate(night: Night) -> str:
    return f"{100 * night.share:g}% success"


def _of_a_set(night: Night) -> str:
    is_set = any(each.task == WHOLE_SET for each in night.conditions)
    return " That rate is over all the tasks that the baseline saw pass, and no others." * is_set


def _span(chances: Sequence[float], *, round_up: bool = False) -> str:
    """The least and the greatest, each rounded against the gate."""
    rounded = math.ceil if round_up else math.floor
    least, most = (rounded(round(100 * each(chances), 6)) for each in (min, max))
    return f"{least}% of the time" if least == most else f"{least}% to {most}% of the time"


def _outlay(trials: int, pace: Pace, time_is: str = "at least") -> str:
    known = [] if pace.seconds is None else [f"{time_is} {rough_duration(trials * pace.seconds)}"]
    known += [] if pace.cost is None else [f"about {money(trials * pace.cost)}"]
    return counted(f"{trials:,}", "trial") + (f" ({', '.join(known)})" if known else "")
