"""The `init` command."""

import os
import re
import shlex
from pathlib import Path

import click

from hardknock_chaos.cli.output import json_option, print_json, tell
from hardknock_chaos.errors import HarnessError, UsageError, did_you_mean

_PACKAGE = Path(__file__).resolve().parent.parent
_FIXTURES = "../../fixtures/clients/"


@click.command("init")
@click.argument("file", default="campaign.yaml", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--agent", metavar="NAME", help="Start from a known agent, such as openai, anthropic or codex.")
@json_option
def command(file: Path, agent: str | None, as_json: bool) -> None:
    """Write a starter campaign to FILE (campaign.yaml). It overwrites nothing."""
    files = _starter(file, agent)
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        fix = "Move it away, or name a file in another folder: hardknock-chaos init chaos/campaign.yaml"
        raise UsageError(f"{', '.join(taken)} already exists", fix)
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}", "Name another file.") from error
    name = shlex.quote(str(file))
    tell(f"Wrote {', '.join(map(str, files))}. Next:")
    tell(f"  hardknock-chaos doctor {name}   # one trial with no faults, explained")
    tell(f"  hardknock-chaos run {name}")
    if as_json:
        print_json({"files": list(map(str, files))})


def examples_folder() -> Path:
    """The example campaigns: inside an installed package, or beside it in a checkout."""
    for root in (_PACKAGE / "_demo", _PACKAGE.parent):
        if (root / "campaigns" / "quickstart.yaml").is_file():
            return root / "campaigns"
    raise HarnessError("the examples are missing from this installation", "Install hardknock-chaos again.")


def _starter(file: Path, agent: str | None) -> dict[Path, str]:
    """The text of the campaign and of each file that it names, by where each is to be written."""
    examples = examples_folder()
    known = {path.stem: path for path in (examples / "agents").glob("*.yaml")}
    if agent is not None and agent not in known:
        raise UsageError(f"there is no starter for the agent '{agent}'", did_you_mean(agent, known))
    source = examples / "starter.yaml" if agent is None else known[agent]
    text = source.read_text(encoding="utf-8")
    named = set(re.findall(rf"{re.escape(_FIXTURES)}([\w.-]+)", text))
    files = {
        file: text.replace(_FIXTURES, "").replace(f"campaigns/{source.relative_to(examples)}", file.name)
    }
    for name in sorted(named):
        files[file.parent / name] = (source.parent / _FIXTURES / name).read_text(encoding="utf-8")
    return files
