"""The two reasons not to jump."""


class NotIdle(Exception):
    """The trial is at work, or something has changed while it was looked at."""


class NotUnderstood(Exception):
    """Something may be at work that cannot be seen. The message is a sentence for the user."""
