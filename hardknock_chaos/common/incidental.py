"""The parts of a text that are new in every trial, and so are no difference between two of them."""

import re

_INCIDENTAL = re.compile(
    r"""
      /dojo/[0-9a-f-]+/(?:tmp/)?[0-9a-f]+                       # a trial's worktree, home or temporary folder
    | /tmp\.?\w{6,}                                             # what mktemp makes
    | \b(?:
        (?:127\.0\.0\.1|localhost):\d+
      | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
      | t-[0-9a-f]{12}
      | \d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?
      | \d\d:\d\d:\d\d(?:[.,]\d+)?
      | [12]\d{9}(?:\.\d+|\d{3}|\d{6}|\d{9})?\b                 # seconds since 1970, or finer
      | \d+\.\d+\ ?m?s\b | \d+\ ?ms\b                           # a measured time
    )
    | (?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])(?:[0-9a-f]{8,}|[A-Za-z0-9]{16,})(?![A-Za-z0-9])
    """,
    re.VERBOSE | re.ASCII,
)


def without_incidentals(text: str) -> str:
    """The text with * for each random id, loopback port, path of a trial's own and time."""
    return _INCIDENTAL.sub("*", text)
