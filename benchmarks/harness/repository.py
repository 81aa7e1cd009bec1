"""What each further trial costs on a large repository, beside making a worktree for it."""

from pathlib import Path
from statistics import median

from benchmarks.harness.row import Row
from benchmarks.harness.running import TRIVIAL_AGENT, cost_of, cost_of_trials, scratch

FILES, FILES_IN_A_FOLDER = 5000, 25
FEW, MANY = 5, 105
ROUNDS, PLAIN_IN_A_ROUND = 3, 3
_AGENT = f"{TRIVIAL_AGENT}; echo changed >> package0/module0.py"


def _make_repository(path: Path) -> None:
    for number in range(FILES):
        folder = path / f"package{number // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n" * 150)
    (path / ".gitignore").write_text("__pycache__/\n")
    commit = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 commit -qm start"
    cost_of(["sh", "-c", f"cd {path.name} && git init -q && git add . && {commit} && git gc -q"], path.parent)


def _seconds(trials: int, repository: Path) -> float:
    with scratch() as folder:
        return cost_of_trials(folder, trials, agent=_AGENT, jobs=1, workspace=repository).seconds


def measure() -> list[Row]:
    with scratch() as folder:
        _make_repository(repository := folder / "repository")
        plain = "cd repository && git worktree add -q --detach ../tree && git worktree remove ../tree"
        further, plains = [], []
        for _ in range(ROUNDS):
            further.append((_seconds(MANY, repository) - _seconds(FEW, repository)) / (MANY - FEW))
            plains += [cost_of(["sh", "-c", plain], folder).seconds for _ in range(PLAIN_IN_A_ROUND)]
    ours, theirs = median(further), median(plains)
    return [
        Row(
            f"Each further trial on {FILES:,} files, with patch and check",
            f"{ours * 1000:.0f} ms",
            f"`git worktree add` and `remove`: {theirs * 1000:.0f} ms",
            ours / theirs,
            "0.25x",
            ours / theirs <= 0.25,
        )
    ]
