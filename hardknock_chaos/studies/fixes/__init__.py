"""Whether a fix helps, by fresh pairs of trials. A fix is a reflex, or a candidate that the user wrote.

fix_studies          makes the studies of a run's fixes; `proposals` and `identity` supply its reflexes
reflex, candidate    the comparisons that each must pass, by the rules in `criteria`
pairs                runs one comparison, which `stats/paired_test.py` decides
remeasure            measures an envelope again with a reflex in place
merging, wording     join two runs' records of a reflex; put a comparison in a sentence
"""
