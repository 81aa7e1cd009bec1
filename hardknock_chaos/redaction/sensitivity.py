"""How secret a value is, going by its name and its shape. What is not plainly harmless is hidden."""

import hashlib
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache


class Sensitivity(IntEnum):
    """How a value is stored, and what it matches in a replay. Higher is more secret."""

    ORDINARY = 0
    """A setting, such as a model's name or a prompt. It is stored as it is."""
    UNSURE = 1
    """It may be a secret or a setting, so it is hidden and equals no other value."""
    NAMED = 2
    """Only its name says that it is a secret. It is as `UNSURE` where a model would see it."""
    CREDENTIAL = 3
    """It is hidden, and any other value may take its place, since keys are rotated."""


CREDENTIAL_NAME = re.compile(
    r"(?:(?:api|access|private|secret|subscription)[_-]?key|(?:api|access|auth|bearer|refresh|session)[_-]?token"
    r"|client[_-]?secret|passw(?:or)?d|passphrase|(?:^|[_-])(?:pass|pwd?|pin|authorization))$",
    re.IGNORECASE,
)
_SECRET_WORD = re.compile(
    r"(?:^|[_-])(?:key|auth|creds?|credentials?|cookie|pat|jwt|dsn|login|webhook|signature|salt|mnemonic)(?:$|[_-])"
    r"|(?:token|secret|password|apikey)(?![a-z])",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(
    r"model|prompt|instruction|deployment|(?:^|_)(?:llm|engine|provider|persona|system|beta|effort|temperature"
    r"|region|zone|version|host|name|mode|level|env|environment|stage|format|language|locale|branch|dir)$",
    re.IGNORECASE,
)
TOKEN_PREFIXES = (
    *("sk-", "sk_", "rk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "hf_"),
    *("gsk_", "xai-", "pplx-", "tvly-", "nvapi-", "r8_", "npm_", "pypi-", "whsec_", "AIza", "ya29."),
    *("AKIA", "ASIA", "eyJ", "-----BEGIN "),
)
"""How each match of `TOKEN` starts."""
TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|xai-|pplx-"
    r"|tvly-|nvapi-|r8_|npm_|pypi-|whsec_|AIza|ya29\.)[\w-]{16,}|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*)"
)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
_RANDOM = re.compile(
    r"(?<![A-Za-z0-9])(?:(?=[A-Za-z]*\d)[A-Za-z0-9]{16}|[A-Za-z]{24})|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-"
)
_HOLDS_A_SECRET = re.compile(
    r"""(?:pass|password|passwd|pwd|secret|token|key|auth|authorization|cookie|sig)\\?["']?(?:\s*[:=]| is )"""
    r"|^(?:bearer|basic) |://[^/\s]*@",
    re.IGNORECASE,
)
_MODEL = re.compile(
    r"(?:[\w.-]+[/.])*(?:gpt|chatgpt|o\d|claude|gemini|gemma|llama|mi[sx]tral|codestral|deepseek|qwen|grok|command-"
    r"|phi-?\d|kimi|glm|nova-|text-embedding|[\w-]*\bmodel\b)[\w.:@-]*",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"-?\d{1,6}(?:\.\d+)?|(?i:true|false|yes|no|on|off)|https?://[\w.:-]+(?:/[\w.-]{0,12})*|")
_STAND_IN = re.compile(r"hardknock-(stand-in|dummy-key)-([0-9a-f]{6})")
_MIN_UNGUESSABLE_LENGTH = 24
_SENTENCE = re.compile(r"(?=[A-Z#]|.*[.:!?])\S+\s+\S+\s+\S", re.DOTALL)


def sensitivity_of(name: str, value: str) -> Sensitivity:
    """The sensitivity of a variable or a header. The name may be empty."""
    if stand_in := _STAND_IN.fullmatch(value):
        if stand_in[1] == "dummy-key":
            return Sensitivity.CREDENTIAL
        return Sensitivity.NAMED if has_a_secrets_name(name) else Sensitivity.UNSURE
    is_one_word = len(value.split()) == 1
    is_setting = is_a_settings_name(name)
    if is_token(value) or (is_one_word and (CREDENTIAL_NAME.search(name) or _URL_PASSWORD.search(value))):
        return Sensitivity.CREDENTIAL
    if has_a_secrets_name(name):
        is_key = is_one_word and not is_setting and _RANDOM.search(value)
        return Sensitivity.CREDENTIAL if is_key else Sensitivity.NAMED
    if may_hold_a_secret(value):
        return Sensitivity.UNSURE
    if is_setting or names_a_model(value) or _PLAIN.fullmatch(value) or _SENTENCE.match(value):
        return Sensitivity.ORDINARY
    return Sensitivity.UNSURE


def has_a_secrets_name(name: str) -> bool:
    return bool(CREDENTIAL_NAME.search(name) or _SECRET_WORD.search(name))


def is_a_settings_name(name: str) -> bool:
    return _SETTING_NAME.search(name) is not None


def stand_in_for_key(digits: str) -> str:
    """A value that counts as a credential, whatever its variable is called. It takes six hex digits."""
    return f"hardknock-dummy-key-{digits}"


def stand_in_for_label(digits: str) -> str:
    """A value that has the label with these digits, and so matches wherever the hidden one did."""
    return f"hardknock-stand-in-{digits}"


def has_a_stand_in(text: str) -> bool:
    return _STAND_IN.search(text) is not None


def is_token(value: str) -> bool:
    """Whether it has the shape of a well-known provider's key."""
    return TOKEN.match(value) is not None and (" " not in value or value.startswith("-"))


def names_a_model(value: str) -> bool:
    return _MODEL.fullmatch(value) is not None


def may_hold_a_secret(text: str) -> bool:
    return any(pattern.search(text) for pattern in (TOKEN, _RANDOM, _HOLDS_A_SECRET))


def credentials_within(text: str) -> Iterator[str]:
    """The URL passwords and well-known tokens in a text."""
    yield from _URL_PASSWORD.findall(text)
    yield from TOKEN.findall(text)


def looks_random(value: str) -> bool:
    return _RANDOM.search(value) is not None


def is_hard_to_guess(value: str) -> bool:
    return len(value) >= _MIN_UNGUESSABLE_LENGTH and looks_random(value)


@lru_cache(maxsize=1024)
def label_of(value: str) -> str:
    """What is stored in place of a hidden value that must equal no other.

    The value may be a password, so the hash is slow to try, and too short to single out a good one."""
    if (stand_in := _STAND_IN.fullmatch(value)) and stand_in[1] == "stand-in":
        return f"[redacted-{stand_in[2]}]"
    digest = hashlib.pbkdf2_hmac("sha256", value.encode(errors="replace"), b"hardknock-chaos", 50_000, 3)
    return f"[redacted-{digest.hex()}]"
