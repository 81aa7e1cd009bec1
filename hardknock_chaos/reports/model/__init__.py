"""What a report says, as data that every output format renders."""
