"""Which command made each stored run."""

from pathlib import Path

from hardknock_chaos.evidence.database import open_database


async def kinds_of_runs(home: Path) -> dict[str, str]:
    async with open_database(home / "evidence.db") as database:
        return dict(await database.query("SELECT id, json_extract(result, '$.kind') FROM runs"))
