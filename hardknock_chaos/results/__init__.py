"""What a run returns: the shape of result.json and of the Python API's result.

Whatever is unknown or does not apply is None, never 0. Levels that are durations are in milliseconds.
"""

from hardknock_chaos.results.base import (
    Basis,
    Caveat,
    Level,
    Levels,
    Placement,
    Purpose,
    Record,
    Status,
    Verdict,
    percentage,
)
from hardknock_chaos.results.envelopes import (
    Axis,
    Coverage,
    Envelope,
    Interaction,
    MilderLevels,
    Point,
    Requirement,
)
from hardknock_chaos.results.fixes import Candidate, Comparison, FixStatus, Pair, Reflex, Scope
from hardknock_chaos.results.lessons import Lesson, LessonKind
from hardknock_chaos.results.recipes import Client, Finding, Recipe, RecipeCheck
from hardknock_chaos.results.run import RunResult
from hardknock_chaos.results.scorecards import Difference, Rescues, Scorecard, SpendingDifference, Usage
from hardknock_chaos.results.services import FoundService
from hardknock_chaos.results.task_sets import BrokenTask, SetAside, TaskCounts, TaskSample
from hardknock_chaos.results.trials import (
    Contract,
    Controls,
    Counts,
    FailedCheck,
    Mutant,
    ReflexUse,
    StruckCall,
    Treatment,
    Trial,
)

__all__ = [
    "Axis",
    "Basis",
    "BrokenTask",
    "Candidate",
    "Caveat",
    "Client",
    "Comparison",
    "Contract",
    "Controls",
    "Counts",
    "Coverage",
    "Difference",
    "Envelope",
    "FailedCheck",
    "Finding",
    "FixStatus",
    "FoundService",
    "Interaction",
    "Lesson",
    "LessonKind",
    "Level",
    "Levels",
    "MilderLevels",
    "Mutant",
    "Pair",
    "Placement",
    "Point",
    "Purpose",
    "Recipe",
    "RecipeCheck",
    "Record",
    "Reflex",
    "ReflexUse",
    "Requirement",
    "Rescues",
    "RunResult",
    "Scope",
    "Scorecard",
    "SetAside",
    "SpendingDifference",
    "Status",
    "StruckCall",
    "TaskCounts",
    "TaskSample",
    "Treatment",
    "Trial",
    "Usage",
    "Verdict",
    "percentage",
]
