"""Writes report.html from the templates."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import TextIO

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.reports.html import charts, comparisons, details, trend, trials
from hardknock_chaos.reports.model.blocks import Summary
from hardknock_chaos.reports.model.prose import Prose, marker
from hardknock_chaos.reports.wording.commands import from_report
from hardknock_chaos.reports.wording.envelopes import fixed_text, level_outcome, tally
from hardknock_chaos.reports.wording.phrases import replay_command, tone_of
from hardknock_chaos.reports.wording.text import one_line, safe_lines
from hardknock_chaos.results import RunResult

BUDGET = 9_000_000
"""Bytes for the page and its trials' data. The tags around that data come on top."""
_COMPARISONS_SHARE = 6
"""They take at most one part in this many of the budget."""
_STYLES = ("base", "answer", "charts", "trials", "compare")
_SCRIPTS = (
    "dom",
    "address",
    "data",
    "search",
    "filters",
    "list",
    "timeline",
    "trial",
    "compare",
    "dialog",
    "main",
)
"""They are joined into one module, in this order, so they share their names."""


def write_page(
    stream: TextIO,
    result: RunResult,
    summary: Summary,
    earlier: Iterable[RunResult],
    artifacts: Iterable[tuple[str, Artifacts]],
    load: comparisons.Loader,
    budget: int = BUDGET,
) -> None:
    style, script, marked = (
        _joined("styles/{}.css", _STYLES),
        _joined("scripts/{}.js", _SCRIPTS),
        marker(result),
    )
    page = (
        _templates()
        .get_template("page.html")
        .render(
            result=result,
            summary=summary,
            figures=charts.figures(result),
            side_by_side=charts.side_by_side(result),
            trend=trend.trend(result, earlier),
            index=trials.index(result, summary, marked),
            style=style,
            script=script,
            policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "img-src data:; base-uri 'none'; form-action 'none'",
        )
    )
    stream.write(page)
    linked = set(re.findall(r'href="#(t-\w+)"', page))
    budget -= len(page.encode())
    for tag in comparisons.tags(result, load, linked, budget // _COMPARISONS_SHARE):
        budget -= stream.write(tag)
    for batch in details.batches(result.trials, artifacts, linked, budget, marked):
        tag = Markup('<script type="text/plain" data-cut="{}" data-terms="{}" data-trials="{}">{}</script>\n')
        stream.write(tag.format(batch.cut, batch.terms, " ".join(batch.trials), batch.data))
    stream.write("</body>\n</html>\n")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters.update(lines=safe_lines, tone=_tone, started=trend.started)
    environment.filters.update(fixed_text=fixed_text, tally=tally, level_outcome=level_outcome)
    environment.filters.update(caption=charts.caption, level_names=charts.level_names)
    environment.filters.update(replay_command=replay_command)
    return environment


def _as_text(value: object) -> object:
    if isinstance(value, Prose):
        tags = {True: Markup("<code>{}</code>"), False: Markup("{}")}
        return Markup().join(
            tags[span.is_code].format(from_report(one_line(span.text))) for span in value.spans
        )
    return from_report(one_line(value)) if type(value) is str else value


def _tone(outcome: str) -> str:
    """A slow success has the colour of a doubt, and a sign of its own."""
    return "slow" if outcome == "degraded" else tone_of(outcome)


def _joined(pattern: str, names: Iterable[str]) -> Markup:
    return Markup("\n".join((files(__package__) / pattern.format(name)).read_text("utf-8") for name in names))


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
