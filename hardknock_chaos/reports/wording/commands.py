"""Makes the commands in a report work for a reader who has its folder, and not the evidence.

Wording writes every command as the terminal's reader would type it. All text of the report's files then
passes through `from_report`."""

import re
import shlex

ANYWHERE = "./"
"""`--from` searches below its folder, so a report may be moved or renamed. A full stop may follow this."""
_ABOUT_IDS = re.compile(
    r"hardknock-chaos (?:replay|show|compare|reflex (?:show|arm|verify))"
    r"(?: [rtx]-[0-9a-f]{8,}| TRIAL)++(?!\w| --from )"
)


def from_report(text: str, source: str = ANYWHERE) -> str:
    """The text with `--from` in each command that would read the evidence."""
    return _ABOUT_IDS.sub(lambda found: f"{found[0]} --from {shlex.quote(source)}", text)
