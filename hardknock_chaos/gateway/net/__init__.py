"""Connections and HTTP parsing, with no knowledge of trials or faults."""
