"""Brings evidence of an earlier format up to date."""
