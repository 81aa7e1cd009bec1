"""python -m benchmarks.scan [ROW...]

Prints a Markdown table, and exits 1 if a target was missed. It all runs in a network namespace with only
loopback, so that no client can reach out.
"""

import sys

from benchmarks.harness.table import print_table

ROWS = ("short", "long")

if __name__ == "__main__":
    sys.exit(print_table(__package__, ROWS, sys.argv[1:]))
