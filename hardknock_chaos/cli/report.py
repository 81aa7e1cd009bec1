"""The `report` command."""

from pathlib import Path

import click

from hardknock_chaos.cli.options import out_option
from hardknock_chaos.cli.output import json_option, print_as, tell


@click.command("report")
@click.argument("run")
@json_option
@out_option
def command(run: str, as_json: bool, out: Path | None) -> None:
    """Write a run's reports again, from the evidence alone.

    RUN is a run's id, any unique start of one, or `last`. It need not have finished.
    """
    from hardknock_chaos.evidence.store import read_evidence
    from hardknock_chaos.reports.files import prepare_folder, report_folder, write_reports
    from hardknock_chaos.reports.terminal.layout import unbroken

    prepare_folder(out)
    result = read_evidence(lambda evidence: evidence.load_run(run))
    written = write_reports(result, report_folder(out, result.campaign, result.run), tell)
    document = {"run": result.run, "status": result.status, "files": written}
    print_as(as_json, document, lambda _: [[unbroken(str(path)) for path in written]])
