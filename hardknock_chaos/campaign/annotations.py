"""What a model's type annotations say about its keys."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from hardknock_chaos.campaign.fields import DERIVED
from hardknock_chaos.settings import IS_DURATION


def keys_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """The fields that users may set, by the key that they type."""
    fields = model.model_fields.items()
    return {field.alias or name: field for name, field in fields if DERIVED not in field.metadata}


def alternatives(annotation: Any) -> list[Any]:
    """The plain types that it allows, None aside."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return alternatives(arguments[0])
    if origin in (Union, UnionType):
        return [plain for argument in arguments for plain in alternatives(argument)]
    return [] if annotation is NoneType else [annotation]


def choices_of(annotation: Any) -> list[str]:
    literals = [plain for plain in alternatives(annotation) if get_origin(plain) is Literal]
    return [str(choice) for literal in literals for choice in get_args(literal)]


def is_number(field: FieldInfo) -> bool:
    return alternatives(field.annotation) in ([int], [float])


def is_duration(field: FieldInfo) -> bool:
    def is_marked(annotation: Any) -> bool:
        return annotation is IS_DURATION or any(map(is_marked, get_args(annotation)))

    return any(map(is_marked, (field.annotation, *field.metadata)))
