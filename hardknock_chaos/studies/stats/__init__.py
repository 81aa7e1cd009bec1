"""The statistical tests. They read results, and know nothing of agents or faults.

e_process    certifies that a level holds or breaks, for a search and for a `require`
certificate  runs an `EProcess` on one condition, and says how many more trials to start
belief       the model that sizes the bets of an `EProcess`; it certifies nothing
paired_test  decides whether a fix helps or harms, and whether faults interact
estimates    intervals and tests for samples of fixed size: scorecards, `compare` and the gate
"""
