"""What all parts of the gateway share: sinks, the reader of replies, and the recorder of events."""
