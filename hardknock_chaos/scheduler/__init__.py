"""Running the trials that studies ask for, within a campaign's limits."""
