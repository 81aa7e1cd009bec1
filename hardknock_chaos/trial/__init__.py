"""One trial: a spec goes in, and a verdict with its artifacts comes out. Start reading at `run.py`."""
