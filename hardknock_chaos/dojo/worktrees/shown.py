"""Files that one trial puts in a worktree for its agent, and that are not the agent's work."""

from pathlib import Path

from hardknock_chaos.dojo import files
from hardknock_chaos.dojo.files import Stamp


class ShownFiles:
    """Writes such files, and tells later whether the agent has left each as it was."""

    def __init__(self, worktree: Path, clock: Path) -> None:
        self._worktree, self._clock = worktree, clock
        self._stamps: dict[str, Stamp] = {}
        self._linked: dict[str, tuple[Path, bytes]] = {}

    def add(self, path: str, content: bytes | Path) -> None:
        # A link among the folders might lead to the user's own file.
        for parent in reversed(Path(path).parents[:-1]):
            files.make_folder(self._worktree / parent)
        files.remove(file := self._worktree / path)
        if isinstance(content, Path):
            file.symlink_to(content)
            self._linked[path] = content, content.read_bytes()
        else:
            file.write_bytes(content)
        self._stamps[path] = stamp = files.stamp_of(file.lstat())
        files.wait_for_clock_tick(self._clock, [stamp])

    def untouched(self, now: dict[str, Stamp]) -> set[str]:
        return {path for path, stamp in self._stamps.items() if now.get(path) == stamp}

    def left_out_of(self, now: dict[str, Stamp], start: dict[str, Stamp]) -> dict[str, Stamp]:
        """The stamps as they would be if the files that are untouched had never been shown."""
        if not (untouched := self.untouched(now)):
            return now
        others = {path: stamp for path, stamp in now.items() if path not in untouched}
        return others | {path: start[path] for path in untouched if path in start}

    def changed_through_links(self) -> list[str]:
        return [path for path, (target, content) in self._linked.items() if target.read_bytes() != content]

    def forget(self) -> None:
        self._stamps, self._linked = {}, {}
