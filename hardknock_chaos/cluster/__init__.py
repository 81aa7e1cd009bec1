"""Trials on the workers of a Dask cluster.

coordinator   executor.py (which worker runs a trial), link.py (one worker), client.py (Dask), bundle.py
worker        worker.py (what Dask calls), worker_process.py (the handle on one run's child process)
child         child.py, which runs trials as a local run does
"""
