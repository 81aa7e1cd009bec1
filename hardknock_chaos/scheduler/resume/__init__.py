"""What `--resume` needs: the unfinished run, and proof that its files are unchanged."""
