"""Client libraries, and the changes that mend an agent inside them."""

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
