"""The forms of service, each put behind a trial's gateway in its own way."""
