"""The values that an agent, a service or a task gets from the host: its environment and a .env file."""

import os
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, InstanceOf

from hardknock_chaos.campaign.model.env_files import EnvFile
from hardknock_chaos.campaign.model.fields import DERIVED, File, VariableName
from hardknock_chaos.common.settings import Settings


@dataclass(frozen=True, repr=False)
class Host:
    """Where one part of a campaign looks up a variable. It may hold secrets, so it is never stored."""

    file: EnvFile = field(default_factory=EnvFile)
    fallback: Mapping[str, str] = field(default_factory=dict)
    """Values for names that the environment lacks, from a cassette or from an agent's file."""
    recorded: Mapping[str, str] = field(default_factory=dict)
    """What a cassette keeps, if it has made up for a variable or for the file."""
    lacking: tuple[str, ...] = ()
    """The variables and the file that the cassette has made up for."""

    @property
    def variables(self) -> Mapping[str, str]:
        return ChainMap(os.environ, dict(self.fallback), dict(self.file.values))


class HostUser(Settings):
    """A part of a campaign that takes variables from the host."""

    host: Annotated[InstanceOf[Host], DERIVED] = Field(default_factory=Host, exclude=True, repr=False)
    env: dict[VariableName, str] = Field(default_factory=dict)
    pass_env: tuple[VariableName, ...] = ()
    env_file: File | None = None

    def passed(self) -> dict[str, str]:
        """The variables of `pass_env`."""
        known = self.host.variables
        return {name: known[name] for name in self.pass_env if name in known}

    def from_host(self) -> dict[str, str]:
        """The variables of `env_file` and `pass_env`. As with dotenv, one that is passed wins."""
        return {**self.host.file.values, **self.passed()}
