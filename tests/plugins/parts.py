"""The example plugin, and metadata that makes a folder an installed package."""

import shutil
import tomllib

from tests.support import ROOT

EXAMPLE = ROOT / "fixtures/plugin"
CAMPAIGN = (EXAMPLE / "campaign.yaml").read_text()
ENTRY_POINTS = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]


def declare(site, name, entry_points, version="1.0"):
    """`site` goes on the path. Declaring a package again replaces it."""
    (folder := site / f"{name.replace('-', '_')}-0.dist-info").mkdir(parents=True, exist_ok=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = [
        line
        for group, entries in entry_points.items()
        for line in (f"[{group}]", *(f"{key} = {value}" for key, value in entries.items()))
    ]
    (folder / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": str(site)}


def with_example(site, version="1.0"):
    """The variables with which a command has the example plugin."""
    shutil.copytree(EXAMPLE / "hardknock_acme", site / "hardknock_acme", dirs_exist_ok=True)
    return declare(site, "hardknock-acme", ENTRY_POINTS, version)
