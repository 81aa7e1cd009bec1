"""The findings: named things that an agent did, each with a sentence on what was seen. See `catalogue.py`."""
