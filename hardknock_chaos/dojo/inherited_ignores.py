"""Ignore rules handed down from a parent folder."""

import re
from fnmatch import fnmatchcase


def rules_within(rules: str, child: str) -> str:
    """A folder's ignore rules, reworded to mean the same from inside its subfolder `child`."""
    reworded = []
    for line in re.split(r"\r?\n", rules):
        if line.strip() and not line.startswith("#"):
            sign = "!" if line.startswith("!") else ""
            reworded += [f"{sign}{rule}\n" for rule in _rule_within(line.removeprefix(sign), child)]
    return "".join(reworded)


def _rule_within(rule: str, child: str) -> list[str]:
    if "/" not in rule.rstrip().removesuffix("/"):
        return [rule]
    first, _, rest = rule.removeprefix("/").partition("/")
    if first == "**":
        return [rule, *(_rule_within(f"/{rest}", child) if rest else [])]
    return [f"/{rest}"] if rest.strip() and fnmatchcase(child, first) else []
