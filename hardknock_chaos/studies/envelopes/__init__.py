"""How much an agent can take under one profile.

profile         makes a study of each of the profile's lines, and words their caveats
line            defines a line: the conditions of one envelope. A `sweep` or a `search_study` measures it
search_study    runs a `step_search` at the weakest step, with trials from a shared `budget`
requirements    decides a `require`, from a search's claim or by certifying each `required_level`
combine         looks for faults that fail only together
"""
