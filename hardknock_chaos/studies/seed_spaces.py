"""The first repeat number of each kind of trial. Controls, sweeps and searches start at 0.

A trial's seed, and so its fault schedule, comes from its repeat number. These ranges keep a test from
meeting the schedules that suggested it. Stored runs depend on the values.
"""

COMBINED_SETS = 1_000_000
REPEATS_PER_SET = 1000
FIX_PAIRS = 2_000_000
BASELINE = 3_000_000
GATE_SCREENING = 4_000_000
GATE_CONFIRMATION = 5_000_000
SCREENING_OF_A_TASK = 6_000_000
"""The one repeat number of the trials that a set's task gets when it is first drawn."""
GATE_SPENDING = 7_000_000
