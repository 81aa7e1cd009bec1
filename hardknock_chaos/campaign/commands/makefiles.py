"""What the text of a makefile says."""

import re
from collections.abc import Callable

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?!=)([^;\n]*)(.*(?:\n(?:\t.*|#.*|$))*)", re.MULTILINE)
_SOURCE_LIST = re.compile(r"(\w+\s*[:?+]?=)\s*((?:\w[\w./-]*\.(?:c|cc|cpp|h|hpp|o)(?:\s+|$))+)")
_ASSIGNMENT = re.compile(r"^(\w+)\s*[:?]*=\s*(.*)", re.MULTILINE)


def rules_in(text: str) -> list[tuple[str, str, str]]:
    """The targets, prerequisites and recipe of each rule, with the variables filled in."""
    values = {"MAKE": "make"} | dict(_ASSIGNMENT.findall(text))
    return _RULE.findall(re.sub(r"\$[({](\w+)[)}]", lambda each: values.get(each[1], each[0]), text))


def only_adds_sources(before: str, now: str, is_test: Callable[[str], object]) -> bool:
    """Whether a makefile is the same but for more files to compile, in variables that already list some."""
    old, new = (text.replace("\\\n", " ").splitlines() for text in (before, now))
    if not old or len(old) != len(new):
        return False
    for line, changed in ((a, b) for a, b in zip(old, new, strict=True) if a != b):
        if not (was := _SOURCE_LIST.fullmatch(line)) or not (has := _SOURCE_LIST.fullmatch(changed)):
            return False
        added = set(has[2].split()) - set(was[2].split())
        kept = [word for word in has[2].split() if word not in added]
        if was[1] != has[1] or kept != was[2].split() or any(map(is_test, added)):
            return False
    return True
