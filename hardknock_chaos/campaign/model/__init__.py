"""A campaign's settings as pydantic models. `campaign.py` is the top level."""
