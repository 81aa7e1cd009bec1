"""CPU for each proxied 1 KB chat completion: recorded, judged and stored, beside mitmdump passing it on."""

from benchmarks.harness.proxies import marginal_microseconds
from benchmarks.harness.row import Row


def measure() -> list[Row]:
    ours, theirs = marginal_microseconds(lambda count: (count, ""), ours=4000, theirs=500)
    work = "CPU per proxied 1 KB request, recording on"
    return [
        Row(work, f"{ours:.0f} µs", f"mitmdump: {theirs:.0f} µs", ours / theirs, "1/4", ours <= theirs / 4)
    ]
