"""The command line: the only place that prints errors and exits.

A command is a module here with a `command`, named in `group.COMMANDS`. It returns its exit code, or None for
0, and imports what is heavy inside its function, so that `--help` stays quick. This file and the package's
own load nothing from disk, since a Ctrl-C before `main` would end in a traceback.
"""

import _signal  # type: ignore[import-not-found]


def main() -> None:
    # A Ctrl-C waits until there is something to report it with.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGINT})
    from hardknock_chaos.cli.group import run

    run(lambda: _signal.pthread_sigmask(_signal.SIG_SETMASK, mask))
