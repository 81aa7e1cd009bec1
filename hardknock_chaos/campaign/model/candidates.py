"""The user's own fixes."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from hardknock_chaos.campaign.model.fields import ExistingPath, Prompt, VariableName
from hardknock_chaos.common.settings import Command, Settings


class CandidateSpec(Settings):
    """What differs from the campaign as it is. It is tested for every agent and task."""

    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set for the agent, over its own."""
    prompt: Prompt | None = None
    """In place of the task's."""
    patch: ExistingPath | None = None
    """A file with a diff, applied to the workspace before the agent starts."""
    command: Command | None = None
    """In place of the agent's."""

    @field_validator("patch", mode="before")
    @classmethod
    def _names_a_file(cls, patch: object) -> object:
        if isinstance(patch, str) and "\n" in patch.strip():
            raise ValueError("it takes the name of a file, not a diff\nSave it with `git diff > fix.patch`.")
        return patch

    @model_validator(mode="after")
    def _patch_is_no_folder(self) -> Self:
        if self.patch and not self.patch.is_file():
            raise ValueError(f"{self.patch} is not a file\nName a diff, made with `git diff > fix.patch`.")
        return self
