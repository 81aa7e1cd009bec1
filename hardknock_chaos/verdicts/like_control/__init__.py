"""The check `like_control`, which compares a trial with its recording. docs/grading.md has the rules."""
