"""How many trials a campaign may take, and how long, without running any."""
