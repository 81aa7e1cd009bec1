"""Stored runs and what was pruned, laid out for the terminal."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from rich.filesize import decimal

from hardknock_chaos.common.units import counted
from hardknock_chaos.evidence.pruning import Pruned
from hardknock_chaos.evidence.store import RunListing
from hardknock_chaos.reports.terminal.layout import Blocks, Rows, cell, colour, columns, unbroken
from hardknock_chaos.reports.wording.phrases import duration


def runs_blocks(runs: Sequence[RunListing], home: Path) -> Blocks:
    if not runs:
        return [[unbroken(f"No runs in {home} yet."), cell("Try `hardknock-chaos demo`.")]]
    namesakes = Counter(name for name, _ in {(run.campaign, run.campaign_file) for run in runs})
    rows: Rows = [
        (
            cell(run.run, "cyan"),
            run.campaign if namesakes[run.campaign] == 1 else os.path.relpath(run.campaign_file),
            run.kind,
            f"{datetime.fromisoformat(run.started_at).astimezone():%Y-%m-%d %H:%M}",
            cell(run.status, colour(run.status)),
            str(run.trials),
            duration(run.duration_ms),
            "-" if run.exit_code is None else str(run.exit_code),
        )
        for run in runs
    ]
    header = ("Run", "Campaign", "Kind", "Started", "Status", "Trials", "Took", "Exit")
    return [[columns(rows, header, keep=[0, 2, 3, 4])]]


def pruned_blocks(pruned: Pruned, *, dry_run: bool) -> Blocks:
    remove, thin = ("Would remove", "thin") if dry_run else ("Removed", "thinned")
    runs, trials = counted(len(pruned.removed), "run"), counted(pruned.trials_removed, "trial")
    lines = [f"{remove} {runs} and {thin} {len(pruned.thinned)}: {trials} in all."]
    if not pruned.removed and not pruned.thinned:
        lines = ["Nothing to remove."]
    if pruned.trials_kept:
        lines.append(f"Kept for lessons and reflexes: {counted(pruned.trials_kept, 'old trial')}.")
    if pruned.bytes_freed:
        lines.append(f"Freed {decimal(pruned.bytes_freed)}.")
    if pruned.is_busy:
        lines.append("A run is in progress, so the database keeps its size until the next prune.")
    rows = [
        (run, word) for word, ids in (("remove", pruned.removed), ("thin", pruned.thinned)) for run in ids
    ]
    return [[cell(line) for line in lines], [columns(rows)] if rows and dry_run else []]
