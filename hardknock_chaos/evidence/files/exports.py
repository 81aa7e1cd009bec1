"""Reads the JSON that `reflex export` prints."""

from pathlib import Path

from pydantic import ValidationError

from hardknock_chaos.errors import UsageError
from hardknock_chaos.evidence.files.versioned import VersionedJson, first_flaw
from hardknock_chaos.reflexes.export import FORMAT, Export, ExportedReflex
from hardknock_chaos.reflexes.registry import strategy_of

_MAX_BYTES = 50 * 2**20
_MAX_PARAMETER = 10**9
_AGAIN = "Write it again with `hardknock-chaos reflex export > FILE`."


def read_export(path: Path) -> Export:
    export = VersionedJson("reflex export", FORMAT, _MAX_BYTES, Export.model_validate, _AGAIN).read(path)
    seen = set()
    for reflex in export.reflexes:
        if flaw := "it is listed twice" if reflex.id in seen else reflex.acts and _strategy_flaw(reflex):
            raise UsageError(f"{path}: {reflex.id} cannot be used: {flaw}", _AGAIN)
        seen.add(reflex.id)
    return export


def _strategy_flaw(reflex: ExportedReflex) -> str | None:
    try:
        parameters = strategy_of(reflex.strategy).model_dump()
    except UsageError as error:
        raise UsageError(f"{reflex.id} cannot be used: {error.cause}", error.fix) from error
    except ValidationError as error:
        return first_flaw(error)
    numbers = {key: value for key, value in parameters.items() if isinstance(value, int | float)}
    odd = (key for key, value in numbers.items() if not 0 <= value <= _MAX_PARAMETER)
    return next((f"{key} is out of range" for key in odd), None)
