"""What all parts of the gateway share: the sink that a reply flows into, and the recorder of events."""
