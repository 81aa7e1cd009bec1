"""Usage: python -m benchmarks.real_model [CLIENT...]"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.field import cells, readings
from benchmarks.field.cells import Cell, Client
from benchmarks.field.measure import ROOT, NotMeasuredError, measure, obstacle, run_cells
from benchmarks.real_model import serving

# Between them they speak Chat Completions, Responses and Messages.
PROTOCOLS = {"openai": "openai", "vercel-ai": "openai", "anthropic": "anthropic"}
SERVED = (sys.executable, serving.__file__)
TASK = {
    "prompt": "What is the capital of France?",
    "checks": ['grep -q Paris "$HK_STDOUT"'],
    "degraded_after": "1m",
}
# The answer has begun by then, but has not come to the city.
MIDWAY = {"after_events": 5}
CELLS = [
    cells.throttled(2, 3),
    Cell(cells.CUT, {"kind": "cut_stream", "times": 1, **MIDWAY}, readings.outcome),
    Cell(cells.STALLED_STREAM, {"kind": "stall", **MIDWAY}, readings.hanging),
]
# Only under a limit on cost does the gateway ask for the usage of a chat stream.
METERED = {"prices": {"*": {"input": 1, "output": 1}}, "limits": {"cost": 1, "concurrency": 2}}
SCRIPT = [{"say": "The capital of France is the city of Paris."}]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PROTOCOLS)))
def main(names: tuple[str, ...]) -> None:
    """Check that the product says of a client on a real model what it says on the scripted one."""
    if not (serving.SERVER.exists() and serving.MODEL.exists()):
        raise click.ClickException("the model is not installed: run benchmarks/real_model/install.sh")
    if reason := obstacle():
        raise click.ClickException(reason)
    os.environ.update(OPENAI_API_KEY="a-dummy-key", ANTHROPIC_API_KEY="a-dummy-key")
    click.echo("| Client | Check | Expected | Found | |\n| --- | --- | --- | --- | --- |")
    sound = True
    for name in names or PROTOCOLS:
        folder = ROOT / "reports" / "real-model" / name
        shutil.rmtree(folder, ignore_errors=True)  # an old cassette would stand in for the model
        try:
            for check, expected, found in _checks(cells.named(name), folder):
                sound &= found == expected
                click.echo(
                    f"| {name} | {check} | {expected} | {found} | {'ok' if found == expected else 'WRONG'} |"
                )
        except NotMeasuredError as error:
            raise click.ClickException(str(error)) from error
    sys.exit(0 if sound else 1)


def _checks(client: Client, folder: Path) -> Iterator[tuple[str, object, object]]:
    """What was checked, what it should be, and what it is."""

    def keys(**llm: object) -> dict[str, object]:
        return {"task": TASK, "services": {"llm": {"protocol": PROTOCOLS[client.name], **llm}}}

    real = {"url": f"{serving.URL}/v1", "auth": {"secret_env": f"{PROTOCOLS[client.name].upper()}_API_KEY"}}
    recorded = keys(**real, replay="all", cassette="llm.json") | METERED

    trials = run_cells(client, [], folder, SERVED, **recorded).trials
    [control] = (trial for trial in trials if trial.purpose == "control")
    yield "no fault", "pass", control.verdict
    metrics = (folder / serving.METRICS).read_text()
    [generated] = re.findall(r"(?m)^llamacpp:tokens_predicted_total (\d+)", metrics)
    yield "output tokens", int(generated), control.output_tokens

    scripted = measure(client, CELLS, folder, **keys(script=SCRIPT))
    live = measure(client, CELLS, folder, SERVED, **keys(**real))
    replayed = measure(client, CELLS, folder, **recorded)
    for column, text in scripted.items():
        yield f"{column}, live", text, live[column]
        yield f"{column}, replayed with no server", text, replayed[column]


main()
