"""How a service lays out its JSON. An agent may print a body as it came, or hand it to its model."""

import json
from typing import Any

LAYOUT = r"^(compact|spaced|indent-\d)( utf-8)?( newline)?$"
_USUAL = "compact"


def layout_of(body: bytes, document: Any) -> str | None:
    """The name of the layout in which the document is exactly this body, if there is one."""
    second_line = body.partition(b"\n")[2]
    indent = len(second_line) - len(second_line.lstrip(b" "))
    rest = ("" if body.isascii() else " utf-8") + (" newline" if body.endswith(b"\n") else "")
    names = [f"indent-{indent}"] if 0 < indent < 10 else [_USUAL, "spaced"]
    return next((name + rest for name in names if laid_out(document, name + rest) == body), None)


def to_store(layout: str | None) -> str | None:
    return None if layout == _USUAL else layout


def laid_out(document: Any, layout: str | None) -> bytes:
    spacing, *others = (layout or _USUAL).split()
    text = json.dumps(
        document,
        separators=(",", ":") if spacing == _USUAL else None,
        indent=int(spacing[-1]) if spacing.startswith("indent") else None,
        ensure_ascii="utf-8" not in others,
    )
    return text.encode(errors="backslashreplace") + (b"\n" if "newline" in others else b"")
