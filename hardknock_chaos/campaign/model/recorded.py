"""The form in which a cassette keeps a variable, and the value that a host without that variable gets."""

import hashlib
import os
import re
from pathlib import Path

from hardknock_chaos.redaction.sensitivity import stand_in_for_key, stand_in_for_label

_CAMPAIGN, _HOME, _ELSEWHERE = "<hk:campaign>", "<hk:home>", "<hk:elsewhere>"
_FROM_THE_CAMPAIGN = re.compile(rf"{_CAMPAIGN}((?:/\.\.(?![^/:]))*)")
_ABSOLUTE_PATH = re.compile(
    r"""(?:(?<![^\s:=,;"'])|(?<=:///)|(?<=file://))(/[^/\s:;,"']+/[^/\s:;,"']+)[^\s:;,"']*"""
)
_HIDDEN = re.compile(r"\[redacted(?:-([0-9a-f]{6}))?\]")


def key_in_file(file: Path, folder: Path, name: str = "") -> str:
    """What a variable of a .env file is kept under. The key with no name says that the file was there."""
    if file.parent == Path.home() != folder:
        place = f"~/{file.name}"
    elif file.is_relative_to(folder) or folder.is_relative_to(file.parent):
        place = os.path.relpath(file, folder)
    else:  # The way there may pass through this machine's own folders.
        place = f".../{file.parent.name}/{file.name}"
    return f"{place}: {name}".strip()


def key_of_pin(key: str) -> str:
    """What a value's pin is kept under, if the value that is kept would have another."""
    return f"pin of {key}"


def without_own_folders(text: str, folder: Path, workspace: Path | None = None) -> str:
    """The text with a mark in place of the campaign's folder, the workspace and the home."""
    marks = {str(Path.home()): _HOME}
    if workspace:
        marks[str(workspace)] = os.path.join(_CAMPAIGN, os.path.relpath(workspace, folder)).removesuffix("/.")  # noqa: PTH118
    marks[str(folder)] = _CAMPAIGN
    for path in sorted(marks.keys() - {"/"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.>-]){re.escape(path)}(?![\w.-])", marks[path].replace("\\", r"\\"), text)
    return text


def without_other_paths(text: str) -> str:
    """The text with only the last name of each path of this machine."""
    return _ABSOLUTE_PATH.sub(
        lambda found: f"{_ELSEWHERE}/{Path(found[0]).name}" if os.path.exists(found[1]) else found[0],  # noqa: PTH110
        text,
    )


def restored(name: str, kept: str, folder: Path) -> str:
    """The value for this host, with its own folders, and a stand-in for each secret."""

    def stand_in(found: re.Match[str]) -> str:
        own = hashlib.sha256(f"{name} {found.start()}".encode(errors="replace")).hexdigest()[:6]
        return stand_in_for_label(found[1]) if found[1] else stand_in_for_key(own)

    text = _FROM_THE_CAMPAIGN.sub(
        lambda found: os.path.normpath(f"{folder}{found[1]}"), _HIDDEN.sub(stand_in, kept)
    )
    return text.replace(_HOME, str(Path.home())).replace(_ELSEWHERE, "/nonexistent")
