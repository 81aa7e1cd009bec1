"""YAML's syntax: its parser, and its errors in the words of their likely cause."""

import re

import yaml

QUOTE_IT = "Put the whole value in single quotes."

_CUT_FRACTION = re.compile(r"[0-9]+,[0-9]+ *([a-zA-Z]+|%)")

_CAUSES = (
    (r"^ *\t", "a tab is used for indentation", "Indent with spaces."),
    (r"^[ -]*\xa0|:\xa0|\xa0:", "a no-break space stands for a space", "Retype the spaces on this line."),
    (r"^(<{7}|={7}|>{7})", "a merge conflict is still in the file", "Resolve it."),
    (r"^```", "a Markdown fence is part of the file", "Remove this line."),
    (r"""[:-] +("[^"]*"|'[^']*') *[^\s,\]}#:]""", "text follows a closing quote", QUOTE_IT),
    (r"""[\[{][^"']*\$\{""", "${...} needs quotes inside [ ] or { }", 'Write it like "${NAME}".'),
    (r"""^[ -]*[\w-]+: +[^\s"'\[{][^#]*: """, "a value holds ': ', which starts a key", QUOTE_IT),
    (r"^[ -]*[\w-]+:[^\s/]", "a space is missing after the colon", "Write `key: value`."),
)


class Parser(yaml.SafeLoader):
    """PyYAML's parser, changed to allow tabs between tokens. YAML forbids only tabs that indent a block."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.buffer[self.pointer] == "\t" and not self._is_indenting():
            while self.buffer[self.pointer] in " \t":
                self.forward()
            super().scan_to_next_token()

    def _is_indenting(self) -> bool:
        if self.flow_level or self.buffer[self.pointer - self.column : self.pointer].strip():
            return False
        return re.compile(r"[ \t]*[#\n\0]").match(self.buffer, self.pointer) is None


def is_cut_fraction(before: str, after: str) -> bool:
    """Whether two values around a comma also read as one with a decimal comma and a unit, such as 1,5s."""
    return _CUT_FRACTION.fullmatch(f"{before},{after}") is not None


def explain(error: yaml.YAMLError, text: str) -> tuple[int, str, str]:
    """The line, the cause and the fix."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return line, "the file holds a control character", "Remove it, and save the file as plain text."
    lines = text.split("\n")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark is not None]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks]
    problem, context = error.problem or "", error.context or ""
    if "escape" in problem:
        return numbers[0], "a backslash in double quotes starts an escape", QUOTE_IT
    if "quoted scalar" in context:
        return numbers[-1], "a quote is never closed", "Add the closing quote."
    if "flow" in context and "'?'" in problem:
        return numbers[0], "a value with a ? needs quotes inside [ ] or { }", QUOTE_IT
    # A line that lost its colon runs on into the next, where the parser then stumbles.
    before = [numbers[0] - 1] if "mapping values" in problem and numbers[0] > 1 else []
    for number in numbers + before:
        for pattern, cause, fix in _CAUSES:
            if re.search(pattern, lines[number - 1][:500]):
                return number, cause, fix
    if "flow" in context and "expected ','" in problem:
        fix = "Close it, separate its items with commas, and quote those that hold , : [ ] { or }."
        return numbers[-1], "a [ or { is not closed where it should be", fix
    fix = "Check the indentation here and on the line before, and quote values that start with a symbol."
    return numbers[-1 if "simple key" in context else 0], f"this is not valid YAML: {problem}", fix
