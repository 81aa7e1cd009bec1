"""What armed reflexes have done under `guard`."""

from collections.abc import Sequence
from typing import NamedTuple

from hardknock_chaos.evidence.store import Evidence

LATEST = 10


class Firing(NamedTuple):
    """One action of an armed reflex: `at` what time it acted, and `after` what failure."""

    reflex: str
    at: str
    campaign: str
    action: str
    outcome: str
    after: str
    wait_ms: float | None


_COLUMNS = ", ".join(Firing._fields)


class Firings(NamedTuple):
    """A reflex's actions: how many had each outcome, and the latest few."""

    outcomes: dict[str, int]
    latest: list[Firing]

    def as_data(self) -> dict[str, object]:
        return {"outcomes": self.outcomes, "latest": [each._asdict() for each in self.latest]}


async def save_firings(evidence: Evidence, firings: Sequence[Firing]) -> None:
    insert = f"INSERT INTO firings ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    await evidence.database.write(lambda connection: connection.executemany(insert, firings))


async def firings_of(evidence: Evidence, reflex: str) -> Firings:
    query = evidence.database.query
    counts = await query("SELECT outcome, count(*) FROM firings WHERE reflex = ? GROUP BY outcome", reflex)
    latest = f"SELECT {_COLUMNS} FROM firings WHERE reflex = ? ORDER BY position DESC LIMIT {LATEST}"
    return Firings(dict(counts), [Firing(*row) for row in await query(latest, reflex)])
