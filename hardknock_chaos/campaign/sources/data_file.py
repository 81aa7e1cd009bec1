"""The `file` source: opens a data file, and hands it to the reader of its format."""

import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, TextIO

from hardknock_chaos.campaign.model.fields import File
from hardknock_chaos.campaign.model.task_source import SourceRow, TaskSource
from hardknock_chaos.campaign.sources.csv_rows import csv_rows
from hardknock_chaos.campaign.sources.json_rows import json_rows
from hardknock_chaos.campaign.sources.yaml_rows import yaml_rows
from hardknock_chaos.errors import UsageError, did_you_mean

_LFS_POINTER = "version https://git-lfs.github.com/spec/"


class DataFile(TaskSource):
    """A task for each row of a data file."""

    key: ClassVar = "file"
    sort_order: ClassVar = 0
    speaks_through_prompt: ClassVar = True

    file: File
    """JSON Lines, JSON, CSV or YAML, with a task in each row. No agent gets it."""

    def rows(self, folder: Path) -> Iterator[SourceRow]:
        try:
            with self.file.open("rb") as raw:
                encoding = json.detect_encoding(raw.peek(4)[:4])
                text = io.TextIOWrapper(raw, encoding)
                read = _reader_of(text.read(4096).lstrip(), self.file.suffix.lower())
                text.seek(0)
                yield from read(text)
        except UnicodeError:
            fix = "Save it as UTF-8. Export a workbook or a Parquet file as CSV or JSON Lines."
            raise UsageError("this is not UTF-8 or UTF-16 text", fix) from None
        except RecursionError:
            raise UsageError("its values nest too deep", "Flatten them.") from None
        except FileNotFoundError:
            beside = [each.name for each in self.file.parent.glob(f"*{self.file.suffix}")][:20]
            fix = (
                did_you_mean(self.file.name, beside)
                if beside
                else "The path starts at the campaign's folder."
            )
            raise UsageError("there is no such file", fix) from None
        except OSError as error:
            cause = f"the file cannot be read: {error.strerror or error}"
            raise UsageError(cause, "Check its path and its permissions.") from None

    def answer_files(self) -> tuple[Path, ...]:
        return (self.file,)

    def row_files(self) -> tuple[Path, ...]:
        return (self.file,)


def _reader_of(start: str, suffix: str) -> Callable[[TextIO], Iterator[SourceRow]]:
    """The content decides the format. The name counts only where the content leaves it open."""
    if start.startswith(_LFS_POINTER):
        raise UsageError("this is a Git LFS pointer, not the data", "Run `git lfs pull` to get the file.")
    if re.match(r'(\[\s*)?\{\s*"', start):
        return json_rows
    if re.match(r"-\s|---\s", start) or suffix in (".yaml", ".yml"):
        return yaml_rows
    return json_rows if suffix in (".json", ".jsonl", ".ndjson") else csv_rows
