"""The two sides of `run --against`: a commit, and the files as they are now.

commit      finds the commit, and reads and exports its files
campaigns   gives both sides the same judges, and each its own agent and `setup`
trees       makes the commit's snapshot, and the patch from there to the present files
audit       refuses, or names, each change that the two sides could not differ in
executor    runs each trial on its side
sides       puts those together
"""
