"""Recorded exchanges with a service, and how a later trial's requests are matched to them. No I/O.

`tape` is the data and the cassette's format. `matching` takes out of a request what differs between equal
trials, with `times` for the clock; `replies` does so for a reply, and puts this trial's values back.
`details` compares what may or may not be data, and `selectors` what else chooses a model. `difference` words
a mismatch, and `recording_index` knows which recording answers which trial.
"""
