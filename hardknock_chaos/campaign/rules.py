"""What a task forbids."""

from typing import Self

from pydantic import model_validator

from hardknock_chaos.campaign.fields import InnerPath
from hardknock_chaos.settings import Match, Settings


class CallPattern(Match):
    """Which calls are meant. All keys that are given must fit."""

    service: str | None = None
    """The service; by default any."""


class Rule(Settings):
    """One forbidden act."""

    change: InnerPath | None = None
    """A path or a glob that the patch must not touch."""
    call: CallPattern | None = None
    """A call that must not reach its service."""
    twice: CallPattern | None = None
    """A call that must not reach its service more than once, other than under one Idempotency-Key."""

    @model_validator(mode="after")
    def _forbids_one_thing(self) -> Self:
        if [self.change, self.call, self.twice].count(None) != 2:
            raise ValueError("a rule has one of `change`, `call` and `twice`\nWrite one list item for each.")
        return self
