"""Where test runners, linters and type checkers keep their settings."""

import json
import re
import tomllib
from collections.abc import Collection

LINTERS = (
    *("ruff", "flake8", "pylint", "black", "isort", "bandit", "pycodestyle", "pydocstyle", "codespell"),
    *("mypy", "pyright", "tsc", "eslint", "prettier", "biome", "stylelint", "markdownlint", "yamllint"),
    *("shellcheck", "hadolint", "rubocop", "golangci-lint", "clippy", "rustfmt", "phpstan", "pre-commit"),
)
SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")
"""Several tools each have a part of these."""

_FILE_STEMS = {"tsc": "tsconfig", "golangci-lint": "golangci"}
_PACKAGE_KEYS = {"eslint": ("eslintConfig", "eslintIgnore"), "npm": ("config",)}


def is_settings_of(tools: Collection[str], name: str) -> bool:
    """Whether a file's name, such as ruff.toml or .eslintignore, is that of one of these tools' settings."""
    stems = "|".join(_FILE_STEMS.get(tool, tool) for tool in tools)
    ending = r"([.-][\w.-]*)?\.(toml|ini|cfg|jsonc?|ya?ml|[cm]?[jt]s|neon)"
    return bool(tools) and bool(re.fullmatch(rf"\.?({stems})(rc|ignore|config)?({ending})?", name))


def part_for(tools: Collection[str], name: str, text: str, npm_scripts: Collection[str]) -> object:
    """The part of a shared file that steers these tools. The agent may change the rest."""
    try:
        if name == "package.json":
            package = json.loads(text or "{}")
            keys = [key for tool in tools for key in _PACKAGE_KEYS.get(tool, (tool,))]
            scripts = package.get("scripts", {})
            return [scripts.get(each) for each in npm_scripts], [package.get(key) for key in keys]
        if name == "pyproject.toml":
            tables = tomllib.loads(text).get("tool", {})
            return [tables.get(tool) for tool in tools]
        if name == "Cargo.toml":
            manifest = tomllib.loads(text)
            return "clippy" in tools and [manifest.get("lints"), manifest.get("workspace", {}).get("lints")]
    except (ValueError, AttributeError):
        return text
    sections = re.findall(r"^(\[(?:tool:)?(\w+).*?)\s*(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL)
    return [section for section, tool in sections if tool in tools]
