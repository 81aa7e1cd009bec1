"""Measures how busy the machine is during a trial, and spreads out the work that needs the CPU."""
