"""The types of value that several parts of a campaign share."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from hardknock_chaos.campaign.model.variables import is_variable_name
from hardknock_chaos.common.settings import Duration

MAX_PROMPT_BYTES = 130_000  # Linux takes 128 KB for one variable
DERIVED = "derived"
"""Marks a field that the loader fills in, and that is no key of the file."""


def _folder(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str) or not info.context:
        return value
    if not value.strip():
        raise ValueError("the path is empty\nWrite . for the campaign's own folder.")
    try:
        path: Path = (info.context["folder"] / Path(value).expanduser()).resolve()
        if path.is_dir():
            return path
        trouble = "is not a folder" if path.exists() else "does not exist"
    except (OSError, RuntimeError) as error:
        raise ValueError(f"cannot open {value}: {error}\nCheck the path and its permissions.") from None
    raise ValueError(f"{path} {trouble}\nName a folder. A relative path starts at the campaign's own.")


def _file(value: object, info: ValidationInfo) -> object:
    """A file that need not exist yet."""
    if not isinstance(value, str) or not info.context:
        return value
    path = _beside_campaign(value, info)
    if os.path.isdir(path):  # noqa: PTH112
        raise ValueError(f"{path} is a folder\nName a file. A relative path starts at the campaign's folder.")
    return path


def _existing(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str) or not info.context:
        return value
    path = _beside_campaign(re.sub(r"^\$\{?HK_CAMPAIGN_DIR\}?/", "", value), info)
    if not value.strip() or not os.path.exists(path):  # noqa: PTH110
        raise ValueError(f"{path} does not exist\nA relative path starts at the campaign's folder.")
    return path


def _beside_campaign(typed: str, info: ValidationInfo) -> Path:
    # Unlike Path's methods, those of os.path take any text.
    folder: Path = (info.context or {})["folder"]
    return Path(os.path.normpath(folder / os.path.expanduser(typed)))  # noqa: PTH111


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"this is not a regular expression: {error}\nPut a backslash before ( [ ? * or + to mean itself."
        ) from None
    return text


def _fits_a_variable(prompt: str) -> str:
    if len(prompt.encode(errors="replace")) > MAX_PROMPT_BYTES:
        raise ValueError(
            f"it is over {MAX_PROMPT_BYTES:,} bytes, more than a variable can hold\n"
            "Put the long part in a file of the workspace."
        )
    return prompt


def _amount(value: object) -> object:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _inner_path(path: str) -> str:
    if not path or path.startswith(("/", "~/")) or ".." in PurePosixPath(path).parts:
        raise ValueError(f"'{path}' is not a path inside the folder\nWrite a relative path without '..'.")
    return path


def _variable_name(name: str) -> str:
    if not is_variable_name(name):
        shown = name.partition("=")[0] + "=..." if "=" in name else name  # what follows may be a secret
        raise ValueError(f"{shown!r} is not a variable's name\nWrite the name alone, like OPENAI_API_KEY.")
    return name


def _some_time(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("a time limit of 0 leaves no time at all\nWrite a duration like 30s or 10m.")
    return seconds


Folder = Annotated[Path, BeforeValidator(_folder)]
File = Annotated[Path, BeforeValidator(_file)]
ExistingPath = Annotated[Path, BeforeValidator(_existing)]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
Prompt = Annotated[str, AfterValidator(_fits_a_variable)]
Money = Annotated[float, Field(ge=0), BeforeValidator(_amount)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
TimeLimit = Annotated[Duration, AfterValidator(_some_time)]
