"""The nightly gate, which `workflows/gate.py` runs.

check         screens each of a baseline's conditions, and gives fresh trials to those that fail
confirmation  tests those trials against the baseline, so that one unlucky trial raises no alarm
measurement   the trials of a condition in the baseline
sensitivity   calculates what a night catches, and its trials
sizing        chooses the trials of a baseline and its gate, for `--detect`
forecast      their time and cost
guarded_tasks the tasks of a set that the gate draws from
conditions    what the gate shares with `workflows/baseline.py`
"""
