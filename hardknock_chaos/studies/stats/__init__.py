"""The statistical tests. A claim is certified in `e_process.py`, and a fix in `paired_test.py`."""
