"""Running commands under bubblewrap.

view.py          which files are masked and which are shown, as bubblewrap's options
tools.py         what the programs on a PATH need in order to run
bubblewrap.py    one sandbox, from outside
sandbox_init.py  the sandbox's first process, which starts the commands and reports how they ended
"""
