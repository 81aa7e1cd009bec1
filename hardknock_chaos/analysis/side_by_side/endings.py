"""How two trials ended: what their checks said, and the lines of output and patch that only one has."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hardknock_chaos.common.incidental import without_incidentals
from hardknock_chaos.history import Checked, History

_NOT_A_CHANGE = ("index ", "@@", "--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null", " ", "\\")


def checks(first: History, second: History) -> list[tuple[str, Checked | None, Checked | None]]:
    """Each check by name, with its last run in each trial."""
    ours, theirs = ({each.name: each for each in history.of(Checked)} for history in (first, second))
    return [(name, ours.get(name), theirs.get(name)) for name in ours | theirs]


def output_lines(output: bytes) -> list[str]:
    return output.decode(errors="replace").splitlines()


def patch_lines(patch: bytes) -> Iterator[str]:
    """What a patch changes, each line after the name of its file."""
    name = ""
    for line in output_lines(patch):
        if line.startswith("diff --git "):
            name = line.rpartition(" b/")[2]
        elif line and not line.startswith(_NOT_A_CHANGE):
            yield f"{name}: {line}"


def unshared(first: Sequence[str], second: Sequence[str]) -> tuple[list[str], list[str]]:
    """The lines that each has and the other lacks, whatever their order, ids, ports, paths and times."""
    ours, theirs = _lacking(first, first, second), _lacking(second, second, first)
    our_gist, their_gist = ([without_incidentals(line) for line in lines] for lines in (ours, theirs))
    return _lacking(ours, our_gist, their_gist), _lacking(theirs, their_gist, our_gist)


def _lacking(lines: Sequence[str], keys: Sequence[str], others: Sequence[str]) -> list[str]:
    left, found = Counter(others), []
    for line, key in zip(lines, keys, strict=True):
        left[key] -= 1
        if left[key] < 0:
            found.append(line)
    return found
