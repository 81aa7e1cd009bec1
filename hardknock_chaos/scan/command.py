"""The user's command as a campaign keeps it: one line of shell, with no key and no path of this machine."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from hardknock_chaos.errors import UsageError
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH, Redactor
from hardknock_chaos.redaction.sensitivity import Sensitivity, sensitivity_of


def command_line(argv: Sequence[str], variables: Mapping[str, str], root: Path, cwd: Path) -> str:
    """A key that the user's shell had filled in is named by its variable again."""
    keys = {
        value: name
        for name, value in variables.items()
        if len(value) >= MIN_SECRET_LENGTH and sensitivity_of(name, value) == Sensitivity.CREDENTIAL
    }
    if len(argv) == 1 and " " in argv[0] and not shutil.which(argv[0]):  # The whole line was put in quotes.
        return without_keys(argv[0], keys)
    words = (_relative(word, root, cwd) for word in argv)
    return without_keys(" ".join(_quoted(word, keys) for word in words), keys)


def without_keys(line: str, keys: Sequence[str] | Mapping[str, str] = ()) -> str:
    """Refuse a command that holds a key, since the campaign is to be committed."""
    if Redactor(list(keys)).text(line) != line:
        raise UsageError(
            "the command seems to hold a key or a password, and scan would write it into the campaign",
            'Put it in a variable with a name such as MY_API_KEY, export that, and write "$MY_API_KEY".',
        )
    return line


def _relative(word: str, root: Path, cwd: Path) -> str:
    """A full path into the project would lead past the worktree, to the user's own files."""
    option, equals, path = word.rpartition("=")
    if not (path.startswith("/") and Path(os.path.normpath(path)).is_relative_to(root)):
        return word
    relative = os.path.relpath(path, cwd)
    return f"{option}{equals}{relative if '/' in relative or relative == '.' else f'./{relative}'}"


def _quoted(word: str, keys: Mapping[str, str]) -> str:
    if not (held := [key for key in keys if key in word]):
        return shlex.quote(word)
    parts = re.split(f"({'|'.join(map(re.escape, sorted(held, key=len, reverse=True)))})", word)
    return "".join(f'"${keys[part]}"' if part in keys else shlex.quote(part) for part in parts if part)
