"""python -m benchmarks.harness [ROW...]

Prints a Markdown table, and exits 1 if a target was missed. It all runs in a network namespace with only
loopback, so that no peer can reach out.
"""

import sys

from benchmarks.harness.table import print_table

ROWS = (
    "proxy",
    "stream",
    "trivial",
    "repository",
    "sleepers",
    "delay",
    "many",
    "conditions",
    "big_response",
    "big_output",
    "long_session",
    "task_set",
    "start_up",
)

if __name__ == "__main__":
    sys.exit(print_table(__package__, ROWS, sys.argv[1:]))
