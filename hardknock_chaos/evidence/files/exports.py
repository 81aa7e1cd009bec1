"""Reads the JSON that `reflex export` prints."""

from pathlib import Path

from pydantic import ValidationError

from hardknock_chaos.common.files import read_json
from hardknock_chaos.errors import UsageError
from hardknock_chaos.reflexes.export import FORMAT, Export, ExportedReflex
from hardknock_chaos.reflexes.registry import strategy_of

_MAX_BYTES = 50 * 2**20
_LARGEST_PARAMETER = 10**9
_AGAIN = "Write it again with `hardknock-chaos reflex export > FILE`."


def read_export(path: Path) -> Export:
    try:
        data = read_json(path, _MAX_BYTES, _AGAIN)
        if isinstance(data, dict) and isinstance(version := data.get("format"), int) and version > FORMAT:
            raise UsageError(f"{path} has format {version}, from a newer version", "Upgrade hardknock-chaos.")
        export = Export.model_validate(data)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}", _AGAIN) from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is no export of reflexes, or is damaged: {_flaw(error)}", _AGAIN) from error
    seen = set()
    for reflex in export.reflexes:
        if flaw := "it is listed twice" if reflex.id in seen else reflex.acts and _strategy_flaw(reflex):
            raise UsageError(f"{path}: {reflex.id} cannot be used: {flaw}", _AGAIN)
        seen.add(reflex.id)
    return export


def _strategy_flaw(reflex: ExportedReflex) -> str | None:
    try:
        parameters = strategy_of(reflex.strategy).model_dump()
    except (UsageError, ValidationError) as error:
        return error.cause if isinstance(error, UsageError) else _flaw(error)
    numbers = {key: value for key, value in parameters.items() if isinstance(value, int | float)}
    odd = (key for key, value in numbers.items() if not 0 <= value <= _LARGEST_PARAMETER)
    return next((f"{key} is out of range" for key in odd), None)


def _flaw(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'the top level'}: {first['msg']}"
