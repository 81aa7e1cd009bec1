"""The command line: the only place that prints errors and exits.

Each module named in `group.COMMANDS` has a `command`, which returns its exit code (None for 0) and does its
heavy imports inside its function, so that `--help` stays quick. This file and the package's `__init__.py`
import nothing from disk, because a Ctrl-C before `main` would end in a traceback.
"""

import _signal  # type: ignore[import-not-found]


def main() -> None:
    """For `python -m`. As the launcher does, it holds back a Ctrl-C until it can be reported."""
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGINT})
    from hardknock_chaos.cli.group import run

    run(lambda: _signal.pthread_sigmask(_signal.SIG_SETMASK, mask))
