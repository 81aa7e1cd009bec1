"""What a run's report says, and in what order, for every output format. Start at `summary.summarise`."""
