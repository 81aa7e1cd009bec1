"""Running commands under bubblewrap.

view.py    which files are masked and which are shown, as bubblewrap's options
tools.py   what the programs on a PATH need in order to run
box.py     one sandbox, from outside
warden.py  its first process, which starts the commands and says how they ended
"""
