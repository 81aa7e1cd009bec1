"""Puts each of a campaign's services behind the trial's gateway."""
