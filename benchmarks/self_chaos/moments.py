"""When to kill. A moment is measured in the run's own progress, so load on the machine does not move it."""

from dataclasses import dataclass
from random import Random

PHASES = ("start-up", "snapshot", "trials", "saving", "cassette", "baseline", "reports")
WRITES = ("cassette", "baseline", "report")
_SAVING_SHARE = 0.35


@dataclass
class Stage:
    """A stretch of an undisturbed run, from one landmark to the next."""

    name: str
    """`start-up`, `snapshot`, `trials` (one for each launch) or `reports`."""
    launch: int = 0
    cpu_seconds: float = 0
    statements: int = 0
    """Of SQL, inside transactions."""


@dataclass
class Course:
    """What an undisturbed run goes through."""

    stages: list[Stage]
    calls: dict[str, int]
    """For each of `WRITES`, the calls and returns from the opening of such a file until it has its name."""


@dataclass(frozen=True)
class Moment:
    """So much after a landmark."""

    landmark: str
    """The start of a stage, or of one of `WRITES`."""
    launch: int = 0
    cpu_seconds: float | None = None
    statements: int | None = None
    calls: int | None = None


def draw(course: Course, kills: int, random: Random) -> list[Moment]:
    """The moments for one run and its resumes. Every stage is as likely, and a write twice as likely."""
    writes = [Moment(name, calls=random.randint(1, calls)) for name, calls in [*course.calls.items()] * 2]
    moments = []
    for each in random.choices([*course.stages, *writes], k=kills):
        if isinstance(each, Moment):
            moments.append(each)
        elif each.statements and random.random() < _SAVING_SHARE:
            moments.append(Moment(each.name, each.launch, statements=random.randint(1, each.statements)))
        else:
            moments.append(Moment(each.name, each.launch, cpu_seconds=random.uniform(0, each.cpu_seconds)))
    last = max(stage.launch for stage in course.stages)

    def place(moment: Moment) -> float:
        if moment.landmark in ("start-up", "snapshot"):  # Every resume goes through these again.
            return random.choice([0, random.uniform(0, last + 2)])
        return {"trials": moment.launch, "cassette": 2.5}.get(moment.landmark, last + 1)

    return sorted(moments, key=place)
