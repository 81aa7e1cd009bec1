"""From YAML nodes to a checked `Campaign`, or to a list of mistakes with their lines. See `loader.py`."""
