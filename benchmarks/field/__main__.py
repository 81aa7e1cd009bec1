"""Usage: python -m benchmarks.field [--quick] [CLIENT...]"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks.field.cells import CLIENTS, TABLES, Client
from benchmarks.field.measure import NotMeasuredError, measure, obstacle, version


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([client.name for client in CLIENTS]))
@click.option("--quick", is_flag=True, help="Leave out the cells that take minutes.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="reports/field",
    show_default=True,
    help="Where each client's campaign, evidence and reports go.",
)
def main(names: tuple[str, ...], quick: bool, out: Path) -> None:
    """Run real clients against the scripted model, and print how each takes trouble."""
    if reason := obstacle():
        raise click.ClickException(reason)
    clients = [client for client in CLIENTS if client.name in names or not names]
    started = time.monotonic()
    click.echo(f"Measuring; this takes minutes. Evidence goes to {out}", err=True)
    with ThreadPoolExecutor(len(clients)) as pool:
        rows = list(pool.map(lambda client: _row(client, out / client.name, quick), clients))
    for columns in TABLES:
        cells = ([row.get(column, "-") for column in ("Client", *columns)] for row in rows if row)
        for line in [["Client", *columns], ["---"] * (len(columns) + 1), *cells]:
            click.echo(f"| {' | '.join(line)} |")
        click.echo()
    click.echo(f"Took {time.monotonic() - started:.0f} s.", err=True)
    sys.exit(0 if all(rows) else 1)


def _row(client: Client, folder: Path, quick: bool) -> dict[str, str] | None:
    cells = [cell for cell in client.cells if not (quick and cell.takes_minutes)]
    try:
        texts = measure(client, cells, folder)
    except NotMeasuredError as error:
        click.echo(error, err=True)
        return None
    click.echo(f"{client.name} is done.", err=True)
    staged = {cell.column: "left out" for cell in client.cells}
    return {"Client": f"{client.name} {version(client)}", **staged, **texts}


main()
