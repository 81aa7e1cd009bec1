"""What the end-to-end tests share."""

from tests.support.lab import ROOT, Lab, envelope, probes

__all__ = ["ROOT", "Lab", "envelope", "probes"]
