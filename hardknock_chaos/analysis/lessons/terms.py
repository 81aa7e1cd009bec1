"""The words by which lessons are found, and how much each word of a query tells."""

import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_FILLERS = frozenset(
    """a an and are as at be been but by can cannot could did do does for from get got had has have how i
    if in is it its me my near no not of on or s so such t than that the then there this to too was we what
    when while why will with you your again another above broken code during err errno error errors
    exception fail failed failing fails failure fatal last most occurred please recent traceback try
    warning""".split()  # noqa: SIM905
)
_COMMON = frozenset(
    """agent api argument assert attribute bad call called candidate check client column command data
    defined directory exit expected false file found function handling http https id index input int invalid
    js json key line list llm main many message missing model module name named new node none nonetype null
    object openai anthropic output param path properties property py python read reading request requests
    response result return returned run self server service src status str string task test tests true txt
    type undefined unexpected unknown url value com""".split()  # noqa: SIM905
) | {name.lower() for name in (*dir(builtins), "ReferenceError") if name.endswith("Error")}
_OF_ONE_FAULT = (
    {"429", "rate", "ratelimiterror", "throttled", "throttling", "quota"},
    {"401", "403", "unauthorized", "credentials", "expired", "authenticationerror"},
    {"500", "502", "503", "529", "unavailable", "overloaded", "internalservererror"},
    {"timeout", "timed", "stall", "latency", "slow", "hangs", "apitimeouterror"},
    {"reset", "connection", "disconnect", "cut", "lost", "apiconnectionerror", "econnreset"},
    {"corrupt", "malformed", "truncated", "jsondecodeerror"},
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+(?:_+[^\W_{_UNSPACED}]+)*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_AN_ID = re.compile(r"\d+|(?=(?:\D*\d){3})\w{8,}")
_A_STATUS = re.compile(r"(?i:code|status|http|error)\W{1,3}([45]\d\d)\b|\b([45]\d\d) [A-Z]")
_AN_EXCEPTION = re.compile(r"(?<![\w.])((?:\w+\.)*+)(\w+(?:Error|Exception))\b")
_A_FRAME = re.compile(r'(?m)^[ \t]*File ".*", line \d+.*(?:\n {4}.*)?|^[ \t]+at .*')
_FOLDERS = re.compile(r"(?<![\w.:/~-])(?:/[\w.@~-]+)+/")
_SLIGHT, _PLAIN, _SPECIFIC = 0.25, 1.0, 2.0
_AMPLE = 4.0


@dataclass(frozen=True)
class Term:
    """A word of a query, as it is indexed."""

    text: str
    weight: float

    @property
    def synonyms(self) -> set[str]:
        """Other words for the fault that it names."""
        return next((group - {self.text} for group in _OF_ONE_FAULT if self.text in group), set())


def indexed(text: str) -> str:
    """The text as words between spaces. `RateLimitError` is there both whole and as its three words."""
    words = _WORD.findall(text)
    parts = [_HUMP.sub(" ", word) for word in words if _HUMP.search(word)]
    return re.sub(f"[{_UNSPACED}]", r" \g<0> ", " ".join([*words, *parts]))


def lines_of(query: str) -> list[set[Term]]:
    """The terms of each line. Stack frames, folders, ids and fillers count only if there is nothing else."""
    lines = _FOLDERS.sub(" ", _A_FRAME.sub("", query)).splitlines()
    telling = [terms for line in lines if (terms := set(_telling(line)))]
    words = {Term(indexed(word), 0) for word in _WORD.findall(query)}
    return telling or ([words] if words else [])


def _telling(line: str) -> Iterator[Term]:
    statuses = {before or after for before, after in _A_STATUS.findall(line)}
    exceptions = _AN_EXCEPTION.findall(line)
    modules = {word for path, _ in exceptions for word in _WORD.findall(path)}
    classes = {name for _, name in exceptions}  # Many errors have one class, so it is no specific name.
    for word in _WORD.findall(line):
        plain = Term(word.lower(), _PLAIN)
        if re.match(f"[{_UNSPACED}]", word):
            pairs = (word[at : at + 2] for at in range(max(1, len(word) - 1)))
            yield from (Term(" ".join(pair), _PLAIN / 2) for pair in pairs)
        elif plain.text in _COMMON or word in modules:
            yield Term(plain.text, _SLIGHT)
        elif word in classes and not plain.synonyms:
            yield plain
        elif word in statuses:
            yield Term(word, _SPECIFIC)
        elif plain.synonyms or not (plain.text in _FILLERS or _AN_ID.fullmatch(word)):
            is_a_name = "_" in word or _HUMP.search(word) or re.fullmatch(r"E[A-Z]{7,}|[A-Z]+\d{3,}", word)
            yield Term(plain.text, _SPECIFIC) if is_a_name else plain


def is_related(lines: list[set[Term]], shared: Mapping[Term, float]) -> bool:
    """Whether a text has all of some line, or a third of it and more than one plain word.

    `shared` has the terms that the text has, each with the share of its weight that counts."""
    for line in lines:
        whole = sum(term.weight for term in line)
        if line <= shared.keys() and (whole > _PLAIN or len(lines) == 1):
            return True
        needed = min(max(_SPECIFIC, whole / 3), _AMPLE)
        if any(term.text.isdigit() and term.weight == _SPECIFIC for term in line - shared.keys()):
            needed *= 2  # With another HTTP status, the same words are another error.
        if sum(term.weight * shared.get(term, 0) for term in line) >= needed:
            return True
    return False
