"""Makes the commands in a report work for a reader who has its folder, and not the evidence.

Wording writes every command as the terminal's reader would type it. All text of the report's files then
passes through `from_report`."""

import re
import shlex

ANYWHERE = "./"
"""`--from` searches below its folder, so a report may be moved or renamed. A full stop may follow this."""
_ABOUT_IDS = re.compile(
    r"hardknock-chaos (?:replay|show|compare|reflex (?:show|verify))"
    r"(?: [rtx]-[0-9a-f]{8,}| TRIAL)++(?!\w| --from )"
)
_ARMING = re.compile(r"(?<!&& )hardknock-chaos reflex arm (x-[0-9a-f]{8,})\b")


def from_report(text: str, source: str = ANYWHERE) -> str:
    """The text with `--from` in each command that would read the evidence. A report arms nothing, so a
    reflex is first verified on the reader's machine."""
    text = _ARMING.sub(r"hardknock-chaos reflex verify \1 && \g<0>", text)
    return _ABOUT_IDS.sub(lambda found: f"{found[0]} --from {shlex.quote(source)}", text)
