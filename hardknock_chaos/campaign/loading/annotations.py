"""What a model's type annotations say about its keys."""

import ast
import inspect
from copy import copy
from functools import cache
from itertools import pairwise
from textwrap import dedent
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hardknock_chaos.campaign.model.fields import DERIVED
from hardknock_chaos.common.registry import Registry
from hardknock_chaos.common.settings import IS_DURATION, IS_SIZE, Settings


def keys_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """The fields that users may set, by the key that they type."""
    fields = model.model_fields.items()
    return {field.alias or name: field for name, field in fields if DERIVED not in field.metadata}


def described_keys_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """As `keys_of`, with docstrings. Pydantic could read those at import, but that slows every command."""
    docstrings: dict[str, str] = {}
    for ancestor in reversed(model.__mro__):
        if issubclass(ancestor, Settings):
            docstrings |= _docstrings(ancestor)
    keys = {key: copy(field) for key, field in keys_of(model).items()}
    for name, field in model.model_fields.items():
        if own := keys.get(field.alias or name):
            own.description = own.description or docstrings.get(name)
    return keys


@cache
def _docstrings(model: type) -> dict[str, str]:
    found = {}
    [definition] = ast.parse(dedent(inspect.getsource(model))).body
    assert isinstance(definition, ast.ClassDef)
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                found[name] = ""
    return found


def alternatives(annotation: Any) -> list[Any]:
    """The plain types that it allows, None aside."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return alternatives(arguments[0])
    if origin in (Union, UnionType):
        return [plain for argument in arguments for plain in alternatives(argument)]
    return [] if annotation is NoneType else [annotation]


def registry_of(annotation: Any) -> Registry[Any] | None:
    """The registry whose names it allows, as in `Annotated[str, PROTOCOLS] | None`."""
    marks = (mark for option in get_args(annotation) for mark in get_args(option))
    return next((mark for mark in marks if isinstance(mark, Registry)), None)


def choices_of(annotation: Any) -> list[str]:
    if registry := registry_of(annotation):
        return list(registry.usable)
    literals = [plain for plain in alternatives(annotation) if get_origin(plain) is Literal]
    return [str(choice) for literal in literals for choice in get_args(literal)]


def is_number(field: FieldInfo) -> bool:
    return alternatives(field.annotation) in ([int], [float])


def is_duration(field: FieldInfo) -> bool:
    return _has_mark(field, IS_DURATION)


def is_size(field: FieldInfo) -> bool:
    return _has_mark(field, IS_SIZE)


def _has_mark(field: FieldInfo, mark: object) -> bool:
    def is_marked(annotation: Any) -> bool:
        return annotation is mark or any(map(is_marked, get_args(annotation)))

    return any(map(is_marked, (field.annotation, *field.metadata)))
