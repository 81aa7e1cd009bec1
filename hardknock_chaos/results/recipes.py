"""Client libraries, and the changes that mend an agent inside them."""

import shlex
from typing import Self

from hardknock_chaos.results.base import Record


class Client(Record):
    """A client library, as its requests show it."""

    name: str
    version: str | None = None


class Recipe(Record):
    """Lines to paste into an agent. They are advice until they are verified on that agent."""

    client: str
    version: str | None
    """As seen on the wire."""
    name: str
    """Which of the client's recipes it is."""
    where: str
    """Where the lines go."""
    change: str
    why: str | None = None
    """Why the client's own setting is not enough."""
    tested_with: str
    """The version of the client against which this project's tests run the recipe."""


class Finding(Record):
    """The failures of one agent and task that do the same harm, and that the same lines would mend."""

    agent: str
    task: str
    harm: str
    remedy: str
    """A short stable name for the change that they call for."""
    names: list[str]
    """The `findings` of its trials."""
    profiles: list[str]
    trials: list[str]
    """For each of those profiles, the mildest trial that failed in this way."""
    recipe: Recipe | None


class RecipeCheck(Record):
    """How to verify a recipe on the agent, once it is pasted."""

    command: str
    commit_first: bool | None = None
    """The agent was not in a commit as it stood, so HEAD would not be the agent without the recipe. None if
    that is not known."""

    @classmethod
    def of(cls, campaign_file: str, commit_first: bool | None = None) -> Self:
        command = f"hardknock-chaos run {shlex.quote(campaign_file)} --against HEAD"
        return cls(command=command, commit_first=commit_first)
