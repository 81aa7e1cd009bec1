"""The text of a campaign file, however it was saved."""

import codecs
from pathlib import Path

from hardknock_chaos.campaign.yaml.nodes import Mistakes
from hardknock_chaos.errors import did_you_mean

MAX_BYTES = 1_000_000

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_text(path: Path, mistakes: Mistakes) -> str:
    content = _read_bytes(path, mistakes)
    if len(content) > MAX_BYTES:
        cause = f"the file is larger than {MAX_BYTES:,} bytes"
        raise mistakes.fatal(None, cause, "Move long texts into files of their own.")
    encoding = _encoding_of(content)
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


def _encoding_of(content: bytes) -> str:
    for mark, encoding in _ENCODING_BY_MARK.items():
        if content.startswith(mark):
            return encoding
    if content[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if content[1:2] == b"\0" else "utf-8"
