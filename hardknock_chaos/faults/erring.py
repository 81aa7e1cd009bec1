"""What the faults that answer with a provider's error have in common."""

from typing import Annotated

from pydantic import Field, field_validator

from hardknock_chaos.faults.base import Fault


class ErringFault(Fault):
    """A fault whose error can be given other words. Clients classify errors by their text and code."""

    message: Annotated[str, Field(min_length=1)] | None = None
    """The error's text, in place of the provider's usual words."""
    code: str | None = None
    """The error's [code](protocols.md#injected-errors), in place of the provider's usual one."""

    @field_validator("code")
    @classmethod
    def _is_one_word(cls, code: str | None) -> str | None:
        # Bedrock sends it in a header.
        if code is not None and not (code and code.isascii() and code.isprintable() and " " not in code):
            raise ValueError(
                f"{code!r} is not an error code\nWrite one word, like slow_down, or use `message`."
            )
        return code
