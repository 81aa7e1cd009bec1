"""Whether the working tree is better than a commit, no worse or harmful: `run --against`.

conditions   the trials of both sides in one condition, and the measures by which they are compared
survey       tries every condition on both sides, which only points to where they may differ
change       tests those places with fresh trials, and gives the answer
wording      puts that answer in sentences
"""
