"""The base class of a task set's source, and the registry of sources."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field, InstanceOf

from hardknock_chaos.campaign.model.fields import DERIVED
from hardknock_chaos.common.registry import Registry
from hardknock_chaos.common.settings import Settings


class SourceRow(NamedTuple):
    """One task, as its source lists it."""

    fields: Mapping[str, Any]
    """JSON data. It fills each `{field}`, and checks get it as HK_TASK. An `id` field names the task."""
    place: str = ""
    """Where a person finds it, such as `line 12`. By default, its number."""


@dataclass(frozen=True, repr=False)
class SourceProject:
    """Where and how a source can run the user's code to list its rows."""

    workspace: Path | None = None
    cwd: Path = Path()
    """The folder of the user's checkout that a trial's working folder is a copy of."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The agent's environment, with dummy keys, and addresses that lead nowhere."""


class TaskSource(Settings):
    """Where a task set's rows come from. Its fields are keys under `task_set`, beside those of a task.

    It is pickled for a cluster's workers, where only `variables` is called."""

    key: ClassVar[str]
    """The field that selects this source. Its entry point has the same name."""
    variable_names: ClassVar[tuple[str, ...]] = ()
    """The names that `variables` gives."""
    speaks_through_prompt: ClassVar[bool] = False
    """Only the prompt tells an agent one row from another, so a prompt with no `{field}` is refused."""
    checks_ask_models: ClassVar[bool] = False
    """The checks get the variables that send each provider's SDK to the gateway, as the agent does."""
    default_workspace: ClassVar[str | None] = None
    """The `workspace` of a campaign that names none."""

    project: Annotated[InstanceOf[SourceProject], DERIVED] = Field(
        default_factory=SourceProject, exclude=True
    )
    """It is set only while `rows` runs."""

    @abstractmethod
    def rows(self, folder: Path) -> Iterable[SourceRow]:
        """Called once, as the campaign in `folder` is loaded. A UsageError refuses the campaign."""

    def agent_keys(self, folder: Path) -> Mapping[str, object]:
        """Keys for every agent, as a campaign would write them. With `command`, `agent` may be left out."""
        return {}

    def task_keys(self, folder: Path) -> Mapping[str, object]:
        """Keys for the task. Here and in `agent_keys`, the campaign's lists and mappings are added to the
        source's, and its other values and its `command` win."""
        return {}

    def variables(self, fields: Mapping[str, Any]) -> Mapping[str, str]:
        """What the agent and the checks of one row get in their environment, unexpanded."""
        return {}

    def answer_files(self) -> tuple[Path, ...]:
        """The files that hold expected answers. They count as files of the checks, so no agent gets them."""
        return ()

    def row_files(self) -> tuple[Path, ...]:
        """Those of `answer_files` that hold nothing but the rows. A gate lets them gain rows."""
        return ()


TASK_SOURCES = Registry[TaskSource](
    "task_sets", "task source", TaskSource, lambda source: getattr(source, "key", None)
)
