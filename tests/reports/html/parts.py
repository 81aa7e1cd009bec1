"""Pages, and results that the samples lack."""

import base64
import io
import json
import re
import zlib

from hardknock_chaos.reports.html.page import write_page
from hardknock_chaos.reports.model.summary import summarise
from hardknock_chaos.results import Axis, Requirement
from hardknock_chaos.results.gate import Condition, Gate, PinChange, Screened
from tests.reports.samples import FAILED, THROTTLED, broke, envelope, held, unknown

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;]]><!--{{7*7}}"


def page_of(result, earlier=(), artifacts=(), **options):
    stream = io.StringIO()
    by_id = dict(artifacts)
    write_page(stream, result, summarise(result), earlier, by_id.items(), by_id.get, **options)
    return stream.getvalue()


def details(page):
    batches = re.findall(r'data-trials="[^"]*">([^<]*)<', page)
    return {
        id: each
        for data in batches
        for id, each in json.loads(zlib.decompress(base64.b64decode(data))).items()
    }


def required(*outcomes):
    return [
        Requirement(agent="naive", task="task", profile=f"p{at}", outcome=o) for at, o in enumerate(outcomes)
    ]


def gate(*outcomes):
    conditions = [
        Screened(
            condition=Condition(
                agent="naive",
                task="task",
                profile="throttled",
                faults=[THROTTLED | {"times": times}],
                successes=20,
                trials=20,
            ),
            outcome=outcome,
            screen_failures=0 if outcome == "steady" else 2,
            successes=1 if outcome == "regressed" else 8,
            trials=8,
            example=None if outcome == "steady" else FAILED.id,
        )
        for times, outcome in enumerate(outcomes, 1)
    ]
    return Gate(
        conditions=conditions, changed_pins=[PinChange(pin="agents.naive.version", before="1.4", after="1.5")]
    )


def two_axes():
    axes = {
        "0.times": Axis(kind="rate_limit", key="times"),
        "0.retry_after": Axis(kind="rate_limit", key="retry_after", is_duration=True),
    }
    rows = {1000: (held, held, held), 5000: (held, unknown, broke), 30000: (held, broke, broke)}
    return [
        envelope(
            THROTTLED,
            "times",
            *(point(level) for level, point in enumerate(points, 1)),
            axes=axes,
            fixed={"0.retry_after": wait},
        )
        for wait, points in rows.items()
    ]
