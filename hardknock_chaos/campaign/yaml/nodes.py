"""A campaign file as a tree that keeps lines and text as typed, and the mistakes found in it."""

from dataclasses import dataclass, field

from hardknock_chaos.errors import CampaignError, Problem

MAX_MISTAKES = 50


@dataclass(frozen=True)
class Node:
    """One YAML value with its line. An accessor for another shape gives an empty value, and never fails."""

    value: "str | list[Node] | dict[str, Node]"
    line: int
    label: str = ""
    """The key that it, or its list, is the value of."""
    bare: bool = False
    """A scalar without quotes, which may stand for a number, a truth value or nothing."""
    after_comma: bool = False
    """An item that follows its comma with no space."""

    @property
    def is_null(self) -> bool:
        return self.bare and self.value in ("", "~", "null", "Null", "NULL")

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def items(self) -> "list[Node]":
        return self.value if isinstance(self.value, list) else []

    @property
    def entries(self) -> "dict[str, Node]":
        return self.value if isinstance(self.value, dict) else {}

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.value, str)

    def __getitem__(self, key: str) -> "Node":
        """The value of a key; a null on this node's line if it is absent."""
        return self.entries.get(key) or Node("", self.line, key, bare=True)

    def has(self, key: str) -> bool:
        return not self[key].is_null

    def with_entries(self, entries: "dict[str, Node]") -> "Node":
        return Node(self.entries | entries, self.line, self.label)

    def without(self, *keys: str) -> "Node":
        return Node({k: node for k, node in self.entries.items() if k not in keys}, self.line, self.label)


@dataclass
class Mistakes:
    """The mistakes found in a campaign file so far, to be reported together."""

    file: str
    _found: dict[Problem, None] = field(default_factory=dict)

    def add(self, line: int | None, cause: str, fix: str) -> None:
        """Notes a mistake. Past the limit it raises, since each did-you-mean searches the whole file."""
        problem = Problem(self.file, line, cause, fix)
        if len(self._found) >= MAX_MISTAKES and problem not in self._found:
            more = Problem(
                self.file, None, f"there are more than {MAX_MISTAKES} mistakes", "Fix these first."
            )
            raise CampaignError([*self.as_error().problems, more])
        self._found[problem] = None

    def fatal(self, line: int | None, cause: str, fix: str) -> CampaignError:
        """The error to raise for a mistake past which nothing can be read."""
        self.add(line, cause, fix)
        return self.as_error()

    def as_error(self) -> CampaignError:
        return CampaignError(sorted(self._found, key=lambda problem: problem.line or 0))

    def __bool__(self) -> bool:
        return bool(self._found)
