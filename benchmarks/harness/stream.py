"""CPU for each event of a model's stream. Events come apart, as a model's do, so each is read by itself."""

from benchmarks.harness.proxies import marginal_microseconds
from benchmarks.harness.row import Row


def measure() -> list[Row]:
    ours, theirs = marginal_microseconds(lambda count: (1, f"?events={count}"), ours=4000, theirs=1500)
    work = "CPU per streamed event"
    return [
        Row(work, f"{ours:.0f} µs", f"mitmdump: {theirs:.0f} µs", ours / theirs, "no more", ours <= theirs)
    ]
