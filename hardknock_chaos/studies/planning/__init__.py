"""What a campaign may cost, without running it: `rows` counts each part's trials, and `plan` adds up."""
