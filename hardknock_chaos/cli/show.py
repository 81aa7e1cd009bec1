"""The `show` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from hardknock_chaos.cli.output import json_option, print_as, print_blocks, print_bytes, print_json, tell
from hardknock_chaos.cli.reading import from_option, read
from hardknock_chaos.errors import UsageError

if TYPE_CHECKING:
    from hardknock_chaos.cli.reading import Store
    from hardknock_chaos.evidence.store import StoredTrial
    from hardknock_chaos.results import RunResult


@click.command("show")
@click.argument("id")
@from_option
@json_option
@click.option("--trials", is_flag=True, help="List a run's trials with their verdicts.")
@click.option("--full", is_flag=True, help="Fold nothing in a trial's timeline.")
@click.option("--patch", is_flag=True, help="Print only a trial's patch.")
@click.option("--output", is_flag=True, help="Print only a trial's stdout, then its stderr.")
def command(
    id: str, source: Path | None, as_json: bool, trials: bool, full: bool, patch: bool, output: bool
) -> None:
    """Show a run's summary, a trial's timeline or a reflex.

    ID is an id, any unique start of one, or `last` for the newest run.
    """
    parts = [*(["patch"] if patch else []), *(["stdout", "stderr"] if output else [])]
    read(source, id, lambda evidence: _show(evidence, id, as_json, trials, full, parts))


async def _show(
    evidence: "Store", typed: str, as_json: bool, trials: bool, full: bool, parts: list[str]
) -> None:
    from hardknock_chaos.evidence.ids import RUN, TRIAL
    from hardknock_chaos.reports.terminal.learned import reflex_blocks

    id = await evidence.resolve(typed)
    if trials and not id.startswith(RUN):
        raise UsageError(f"{id} is not a run", "--trials takes a run's id (r-...), or `last`.")
    if id.startswith(TRIAL):
        stored = await evidence.load_trial(id)
        _show_trial(stored, await evidence.load_run(stored.run), as_json, full, parts)
    elif parts:
        raise UsageError(f"{id} is not a trial", "--patch and --output take a trial's id (t-...).")
    elif id.startswith(RUN):
        _show_run(await evidence.load_run(id), as_json, trials)
    else:
        file = await evidence.reflex_campaign(id)
        print_as(as_json, await evidence.load_reflex(id), lambda reflex: reflex_blocks(reflex, file))


def _show_run(result: "RunResult", as_json: bool, only_trials: bool) -> None:
    from hardknock_chaos.reports.model.summary import summarise
    from hardknock_chaos.reports.terminal.details import trial_list_blocks
    from hardknock_chaos.reports.terminal.layout import unbroken
    from hardknock_chaos.reports.terminal.summary import summary_blocks
    from hardknock_chaos.reports.wording.phrases import show_command

    if as_json:
        print_json(result.trials if only_trials else result)
    elif only_trials:
        print_blocks(trial_list_blocks(result))
    elif result.exit_code is None:  # killed or still running: only the trials are sure to be current
        print_blocks(summary_blocks(summarise(result)) + trial_list_blocks(result))
    else:
        hint = unbroken(f"Every trial: {show_command(result.run)} --trials", "dim")
        print_blocks([*summary_blocks(summarise(result)), [hint]])


def _show_trial(
    stored: "StoredTrial", result: "RunResult", as_json: bool, full: bool, parts: list[str]
) -> None:
    from hardknock_chaos.dojo.worktrees.patch_secrets import notes_on
    from hardknock_chaos.recipes.choice import recipe_for_trial
    from hardknock_chaos.reports.terminal.details import trial_blocks

    artifacts = stored.artifacts
    kept = {"stdout": artifacts.stdout, "stderr": artifacts.stderr, "patch": artifacts.patch}
    if as_json:
        texts = {part: kept[part].decode(errors="replace") for part in parts or kept}
        whole = {**stored.trial.model_dump(), "run": stored.run, "history": artifacts.history.as_dicts()}
        whole["recipe"] = recipe_for_trial(stored.trial, result)
        print_json(texts if parts else whole | texts)
    elif not parts:
        print_blocks(trial_blocks(stored, result, full=full))
    elif data := b"".join(kept[part] for part in parts):
        print_bytes(data)
        for note in notes_on(artifacts.patch) if "patch" in parts else ():
            tell(note)
    else:
        tell(f"{stored.trial.id} has no {' or '.join(parts)}.")
