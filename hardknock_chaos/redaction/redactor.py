"""Replaces secrets in bytes, texts and JSON."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote, quote_plus

from hardknock_chaos.redaction import detection
from hardknock_chaos.redaction.sensitivity import Sensitivity, is_hard_to_guess, is_token, label_of
from hardknock_chaos.redaction.sieve import Sieve

MIN_SECRET_LENGTH = 8
REDACTED = "[redacted]"
_MIN_STUB_LENGTH = 4
_MIN_DISTINCT_LENGTH = 6
_TELLING_PART = 16
_SIFT_FROM_SECRETS = 24
_A_WORD = re.compile(r"[A-Za-z][a-z]{0,15}|[a-z]+_[a-z_]+")
_SHORT_PASSWORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{6,}")
"""Unlike a short word or number, it will not turn up in other text by chance."""
_VARIABLE_LINE = re.compile(r"(?:^|\\n|\t)(?:export )?[A-Z][A-Z0-9_]*=\S+", re.MULTILINE)
_GAP = re.compile(rb"(\n?\[\.\.\. \d+ bytes left out \.\.\.\]\n)")  # as BoundedBytes marks it


class Redactor:
    """Hides the secrets that it was given, and those that it finds by their name or shape."""

    def __init__(self, secrets: Iterable[str] = (), max_added: int | None = None) -> None:
        """`secrets` count as credentials, unless they are a mapping to the `Sensitivity` of each.

        With `max_added`, only that many of the secrets that are added later are kept: the latest."""
        self._sensitivities: dict[str, Sensitivity] = dict(secrets) if isinstance(secrets, Mapping) else {}
        self._secrets = {
            secret: _spellings(secret)
            for secret in secrets
            if len(secret) >= MIN_SECRET_LENGTH
            or (
                self._sensitivities.get(secret) is Sensitivity.CREDENTIAL
                and _SHORT_PASSWORD.fullmatch(secret)
            )
        }
        self._added: dict[str, bool] = {}
        """The secrets that were added later, each with whether it is surely one."""
        self._found: set[str] = set()
        """The added secrets that are known only by their name or shape."""
        self._quoted: set[str] = set()
        """The found secrets that only a prompt or output has named. They may be part of a program."""
        self._generated: list[str] = []
        self._generated_texts: set[str] = set()
        self._prompted: set[str] = set()
        self._variable_lines: list[str] = []
        self._find: Callable[[str], list[detection.Found]] = partial(detection.in_text, literals=True)
        self._max_added = max_added
        self._sieve: Sieve | None = None
        self._watchers: list[set[str]] = []

    def __bool__(self) -> bool:
        return bool(self._secrets)

    @cached_property
    def _forms(self) -> list[bytes]:
        """Every spelling of every secret, the shortest first."""
        return sorted({form for forms in self._secrets.values() for form in forms}, key=len)

    def add(self, secrets: Iterable[str], *, surely: bool = True) -> None:
        """Adds secrets. A value that is not `surely` one is redacted all the same."""
        for secret in secrets:
            before = self._state_of(secret)
            self._found.discard(secret)
            self._quoted.discard(secret)
            if surely:
                self._sensitivities.pop(secret, None)
            if secret in self._added:
                self._added[secret] = self._added.pop(secret) or surely
            elif len(secret) >= MIN_SECRET_LENGTH and secret not in self._secrets:
                self._secrets[secret], self._added[secret] = _spellings(secret), surely
                vars(self).pop("_forms", None)
                if self._sieve:
                    self._sieve.add(secret, self._secrets[secret])
                if self._max_added is not None and len(self._added) > self._max_added:
                    oldest = next(iter(self._added))
                    if self._sieve:
                        self._sieve.remove(oldest, self._secrets[oldest])
                    del self._added[oldest], self._secrets[oldest]
                    self._found.discard(oldest)
                    self._quoted.discard(oldest)
                    self._report(oldest)
            if self._state_of(secret) != before:
                self._report(secret)

    def _state_of(self, secret: str) -> tuple[object, ...]:
        is_known, is_found = secret in self._secrets, secret in self._found
        return is_known, is_found, self._added.get(secret), self._sensitivities.get(secret)

    def _report(self, secret: str) -> None:
        for changed in self._watchers:
            changed.add(secret)

    def add_found(self, values: Iterable[str], *, quoted: bool = False) -> None:
        """Adds secrets that were found by name or shape, to be hidden anywhere. A short value or a plain word
        is left out: away from its name it is likely something else. `for_work` leaves `quoted` ones alone."""
        for value in values:
            if not quoted:
                self._quoted.discard(value)
            is_new = value not in self._secrets
            if is_new and len(value) >= MIN_SECRET_LENGTH and not _A_WORD.fullmatch(value):
                self.add([value], surely=False)
                self._found.add(value)
                if quoted:
                    self._quoted.add(value)

    def for_work(self) -> "Redactor":
        """A redactor for what a model generated, which a replay must give back as it was written.

        It hides only the secrets that are known from elsewhere, and well-known tokens."""
        work = Redactor()
        work._secrets, work._sieve = dict(self._secrets), self._sieve_if_many()
        for each in self._quoted:
            del work._secrets[each]
        work._sensitivities, work._added = dict(self._sensitivities), dict(self._added)
        work._found = self._found - self._quoted
        work._find = detection.by_shape
        return work

    def notice(self, text: str | bytes) -> list[detection.Found]:
        """Finds the secrets in a text, and adds them."""
        found = self._find(text if isinstance(text, str) else _decode(text))
        if found:
            self.add_found((each.value for each in found), quoted=True)
        return found

    def notice_within(self, document: Any) -> None:
        """Adds the secrets of a JSON value that a service was sent or has answered."""
        if values := _values_in(document, literals=True):
            self.add_found(values, quoted=True)
            self.add_found(each for each in _values_in(document) if not self._was_generated(each))

    def notice_prompt(self, document: Any) -> list[str]:
        """Adds the secrets of a prompt, and returns them.

        A prompt quotes source files and the model's own words, so few of its values are hidden in work.
        The messages that an earlier prompt had may be left out."""
        values = _values_in(document, literals=True)
        self.add_found(values, quoted=True)
        self._prompted.update(values)
        lines = "\n".join(
            line for text in _texts(document) if "=" in text for line in _VARIABLE_LINE.findall(text)
        )
        real = [each for each in self._quoted & self._prompted if each in lines] if lines else []
        for each in self._quoted.intersection(values):
            if is_hard_to_guess(each) or any(each in earlier for earlier in self._variable_lines):
                real.append(each)
        self.add_found(each for each in real if not self._was_generated(each))
        if lines:
            self._variable_lines.append(lines)
        return values

    def notice_generated(self, document: Any) -> None:
        """Notes a model's output: a value that it made up is no secret when a later request repeats it."""
        new = [each for each in _texts(document) if each not in self._generated_texts]
        self._generated_texts.update(new)
        self._generated.append(text := "\n".join(new))
        self.add_found(each.value for each in detection.by_shape(text))

    def _was_generated(self, value: str) -> bool:
        return any(value in text for text in self._generated)

    def confirm(self, credentials: Iterable[str]) -> None:
        """Marks as credentials those of these values that were given with a `Sensitivity`."""
        self.add(each for each in credentials if each in self._sensitivities)

    def watch(self) -> set[str]:
        """A set of all the secrets, which gains each one that is later added, dropped or judged anew.

        Its owner may empty it. A text is labelled as it was then, unless it `mentions` one of them."""
        self._watchers.append(changed := {*self._secrets, *self._sensitivities})
        return changed

    def is_surely_secret(self, text: str) -> bool:
        """Whether it is a known secret, and not merely a value that was found or seen in a query."""
        return self._added.get(text, text in self._secrets)

    def data(self, data: bytes) -> bytes:
        if found := self.notice(data):
            data = _encode(self._replaced(_decode(data), found, lambda _: REDACTED))
        return self.known(data)

    def together(self, *streams: bytes) -> list[bytes]:
        """As `data` for each stream. One stream may name a secret that another has bare."""
        return list(map(self.known, [self.data(each) for each in streams]))

    def _replaced(self, text: str, found: Iterable[detection.Found], hide: Callable[[str], str]) -> str:
        """Hides the `found` values. One that is a declared secret is left for `known` or `labelled`."""
        pieces, position = [], 0
        for start, end, value in found:
            if self._is_undeclared(value) or _encode(text[start:end]) not in self._secrets[value]:
                pieces += [text[position:start], hide(value)]
                position = end
        return "".join(pieces) + text[position:]

    def _is_undeclared(self, value: str) -> bool:
        return value in self._found or value not in self._secrets

    def known(self, data: bytes) -> bytes:
        """As `data`, but it looks for no further secrets."""
        if not self._secrets:
            return data
        pattern = self._pattern_for(data)
        pieces = _GAP.split(pattern.sub(REDACTED.encode(), data) if pattern else data)
        for gap in range(1, len(pieces), 2):
            pieces[gap - 1] = self._without_last_stub(pieces[gap - 1])
            pieces[gap + 1] = self._without_first_stub(pieces[gap + 1])
        return b"".join(pieces)

    def cut_short(self, data: bytes) -> bytes:
        """As `data`, for data that may end in the middle of a secret."""
        return self._without_last_stub(self.data(data))

    def finds_part_in(self, data: bytes) -> bool:
        """Whether the data holds a secret, or enough of one to recognise it."""
        return any(part in data for form in self._forms for part in _telling_parts(form))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each secret in it starts and ends."""
        data = _encode(text)
        for found in pattern.finditer(data) if (pattern := self._pattern_for(data)) else ():
            start, end = (len(data[:at].decode(errors="surrogateescape")) for at in found.span())
            yield start, end

    def _pattern_for(self, data: bytes) -> re.Pattern[bytes] | None:
        """Only what is there goes into a pattern, since `re` keeps hundreds of them."""
        if sieve := self._sieve_if_many():
            forms = sorted(
                {form for each in sieve.candidates(data) for form in self._secrets.get(each, ())}, key=len
            )
        else:
            forms = self._forms[: bisect_right(self._forms, len(data), key=len)]
        present = [form for form in reversed(forms) if form in data]
        return re.compile(b"|".join(map(re.escape, present))) if present else None

    def _sieve_if_many(self) -> Sieve | None:
        if self._sieve is None and len(self._secrets) >= _SIFT_FROM_SECRETS:
            self._sieve = Sieve()
            for secret, forms in self._secrets.items():
                self._sieve.add(secret, forms)
        return self._sieve

    def _without_last_stub(self, data: bytes) -> bytes:
        size = max((size for form, size in self._stubs() if data.endswith(form[:size])), default=0)
        return data[:-size] + REDACTED.encode() if size else data

    def _without_first_stub(self, data: bytes) -> bytes:
        size = max((size for form, size in self._stubs() if data.startswith(form[-size:])), default=0)
        return REDACTED.encode() + data[size:] if size else data

    def _stubs(self) -> Iterator[tuple[bytes, int]]:
        return ((form, size) for form in self._forms for size in range(_MIN_STUB_LENGTH, len(form)))

    def text(self, text: str) -> str:
        return self.data(_encode(text)).decode(errors="replace")

    def labelled(self, text: str, label: Callable[[str], str], up_to: Sensitivity = Sensitivity.NAMED) -> str:
        """As `text`, but a value of `up_to` this sensitivity gives way to a label that tells it from others.

        `label` makes that for a value which only a request has shown."""

        def replacement(found: re.Match[bytes]) -> bytes:
            owners = [each for each, forms in self._secrets.items() if found[0] in forms]
            secret = min(owners, key=len)  # a longer one merely has it as a line
            if secret in self._found:
                return found_label(secret, label).encode()
            if self._sensitivities.get(secret, Sensitivity.CREDENTIAL) <= up_to:
                return label_of(secret).encode()
            is_credential = self._added.get(secret, True) or is_token(secret)
            return (REDACTED if is_credential else label(secret)).encode()

        text = self.in_place(text, label if up_to >= Sensitivity.NAMED else None)
        pattern = self._pattern_for(data := _encode(text))
        if pattern or b" bytes left out " in data:
            data = self.known(pattern.sub(replacement, data) if pattern else data)
        return data.decode(errors="replace")

    def in_place(self, text: str, label: Callable[[str], str] | None) -> str:
        """Hides the undeclared secrets that a text names: each by its `label`, or else by `[redacted]`."""
        return self._replaced(text, self.notice(text), lambda value: found_label(value, label))

    def in_fields(self, document: Any, label: Callable[[str], str] | None) -> Any:
        """As `in_place`, for the fields of a JSON value."""

        def hide(value: str) -> str:
            self.add_found([value], quoted=True)
            return found_label(value, label) if self._is_undeclared(value) else value

        return detection.with_fields(document, hide)

    def value(self, value: Any) -> Any:
        """A JSON-like value with every text in it redacted, other than its keys."""
        return self._in_texts(self.in_fields(value, None))

    def _in_texts(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self._in_texts(item) for key, item in value.items()}
        return [self._in_texts(item) for item in value] if isinstance(value, list) else value


def mentions(secrets: Iterable[str]) -> Callable[[str], bool]:
    """A test for whether a text has any of the secrets, in any spelling."""
    forms = {form for secret in secrets for form in _spellings(secret)}
    return lambda text: any(map(_encode(text).__contains__, forms))


def is_distinct(value: str) -> bool:
    """Whether a text that holds it can be taken to mean it."""
    return len(value) >= _MIN_DISTINCT_LENGTH and not _A_WORD.fullmatch(value)


def found_label(value: str, label: Callable[[str], str] | None) -> str:
    """What stands for a found secret. The quick `label` is used only for a value that cannot be guessed."""
    if label is None:
        return REDACTED
    return label(value) if is_hard_to_guess(value) else label_of(value)


def _values_in(document: Any, *, literals: bool = False) -> list[str]:
    values: list[str] = []

    def note(value: str) -> str:
        values.append(value)
        return value

    detection.with_fields(document, note)
    return values + [each.value for each in detection.in_text("\n".join(_texts(document)), literals=literals)]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _telling_parts(form: bytes) -> list[bytes]:
    starts = range(0, len(form) - _TELLING_PART, _TELLING_PART // 2)
    return [*(form[at : at + _TELLING_PART] for at in starts), form[-_TELLING_PART:]]


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _spellings(secret: str) -> set[bytes]:
    """The secret as programs tend to print it: bare, line by line, in JSON, in a URL, UTF-16 and base64."""
    raw = _encode(secret)
    lines = [line.strip() for line in raw.splitlines()]
    in_json = json.dumps(secret)[1:-1]
    in_urls = (quote(raw, safe=""), quote(raw), quote_plus(raw))
    encoded = [each.encode() for each in (in_json, in_json.replace("/", "\\/"), *in_urls)]
    # Base64 spells three bytes at a time, and what stands before and after the secret shifts the groups.
    shifted = (raw[skipped:] for skipped in range(3))
    alphabets = (base64.b64encode, base64.urlsafe_b64encode)
    in_base64 = (encode(rest)[: len(rest) // 3 * 4] for rest in shifted for encode in alphabets)
    wide = secret.encode("utf-16-le", errors="replace")[:-1]
    return {raw, wide, *encoded, *(each for each in (*in_base64, *lines) if len(each) >= MIN_SECRET_LENGTH)}
