"""The check `like_control`, which compares a trial with its recording. See docs/reference/grading.md."""
