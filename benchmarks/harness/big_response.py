"""How much more memory a run takes when a model's reply is 1 GB than when it is 1 KB."""

import sys
from typing import Any

from benchmarks.harness.proxies import model_server, through_gateway
from benchmarks.harness.row import Row

_MEGABYTES = 1024
_WHOLE, _STREAMED = f"?megabytes={_MEGABYTES}", f"?stream_megabytes={_MEGABYTES}"
_WAYS: dict[str, tuple[str, dict[str, Any]]] = {
    "untouched": (_WHOLE, {}),
    "streamed": (_STREAMED, {}),
    "held": (_WHOLE, {"fault": {"kind": "latency", "delay": "500ms"}}),
    "with a stand-in": (_WHOLE, {"service": {"auth": {"secret_env": "BENCH_KEY"}}}),
    "too large to edit": (_WHOLE, {"fault": {"kind": "corrupt"}, "verdict": "inconclusive"}),
    "replaced": (_WHOLE, {"fault": {"kind": "corrupt", "how": "error_in_200"}}),
}


def measure() -> list[Row]:
    extra = {}
    with model_server() as url:
        usual = through_gateway(url, 1).peak_bytes
        for way, (query, settings) in _WAYS.items():
            run = through_gateway(url, 1, query, **settings)
            if way != "replaced" and run.replies[0][0].size < _MEGABYTES * 2**20:
                sys.exit(f"The reply that was {way} did not all arrive.")
            extra[way] = max(0, run.peak_bytes - usual) / 1e6
    ours = ", ".join(f"{megabytes:.0f} MB {way}" for way, megabytes in extra.items())
    return [Row("More memory for a 1 GB response", ours, "", None, "under 100 MB", max(extra.values()) < 100)]
