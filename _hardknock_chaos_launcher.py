"""What the installed command imports. It lies outside the package so that its first line runs sooner.

Importing it holds back a Ctrl-C, which would end in a traceback until the code that reports one is loaded."""

import _signal  # type: ignore[import-not-found]

_MASK = _signal.pthread_sigmask(_signal.SIG_BLOCK, {_signal.SIGINT})


def main() -> None:
    from hardknock_chaos.cli.group import run

    run(lambda: _signal.pthread_sigmask(_signal.SIG_SETMASK, _MASK))
