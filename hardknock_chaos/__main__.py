"""The command, as `python -m hardknock_chaos`."""

from hardknock_chaos.cli import main

main()
