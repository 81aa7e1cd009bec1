"""The text of a campaign file, however it was saved."""

import json
from pathlib import Path

from hardknock_chaos.campaign.yaml.nodes import Mistakes
from hardknock_chaos.errors import did_you_mean

MAX_BYTES = 1_000_000


def read_text(path: Path, mistakes: Mistakes) -> str:
    content = _read_bytes(path, mistakes)
    if len(content) > MAX_BYTES:
        cause = f"the file is larger than {MAX_BYTES:,} bytes"
        raise mistakes.fatal(None, cause, "Move long texts into files of their own.")
    encoding = json.detect_encoding(content).removesuffix("-sig")  # YAML has the same encodings as JSON.
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise mistakes.fatal(line, f"this is not {encoding.upper()} text", "Save it as UTF-8.") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path, mistakes: Mistakes) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise mistakes.fatal(None, "there is no such file", _one_of_those_in(path.parent, path)) from None
    except IsADirectoryError:
        raise mistakes.fatal(None, "this is a folder, not a file", _one_of_those_in(path, path)) from None
    except OSError as error:
        cause = f"the file cannot be read: {error.strerror}"
        raise mistakes.fatal(None, cause, "Check its path and its permissions.") from None


def _one_of_those_in(folder: Path, asked: Path) -> str:
    files = [str(file) for pattern in ("*.yaml", "*.yml") for file in folder.glob(pattern)]
    return did_you_mean(str(asked), files) if files else "Give the path of a campaign's YAML file."
